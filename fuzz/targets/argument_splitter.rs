#![no_main]

libfuzzer_sys::fuzz_target!(|input: &str| helm_nochange::fuzz::argument_splitter(input));
