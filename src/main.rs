fn main() -> std::process::ExitCode {
    helm_nochange::run(std::env::args_os().collect()).into()
}
