//! This is the `helm-nochange` program. It hands its arguments to the library, and exits with the code that it gets
//! back.

fn main() -> std::process::ExitCode {
    helm_nochange::run(std::env::args_os().collect()).into()
}
