#![no_main]

libfuzzer_sys::fuzz_target!(init: helm_nochange::fuzz::allow_caught_panics(), |input: &str| helm_nochange::fuzz::yaml_tree(input));
