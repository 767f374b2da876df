#![no_main]

libfuzzer_sys::fuzz_target!(init: helm_nochange::fuzz::allow_caught_panics(), |input: &[u8]| helm_nochange::fuzz::release_record(input));
