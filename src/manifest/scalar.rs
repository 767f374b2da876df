//! This module gives unquoted YAML scalars the types that Kubernetes gives them. Kubernetes reads YAML 1.1 with go-yaml
//! and converts the result to JSON, so `yes` is a boolean and `0644` is the number 420.

use serde_json::Value;

/// Returns the value of an unquoted scalar. Returns `None` for infinity and NaN, which JSON cannot hold.
pub fn resolve(text: &str) -> Option<Value> {
    Some(match text {
        "" | "~" | "null" | "Null" | "NULL" => Value::Null,
        "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" | "true" | "True" | "TRUE" => true.into(),
        "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" | "false" | "False" | "FALSE" => false.into(),
        ".nan" | ".NaN" | ".NAN" => return None,
        _ if matches!(text.strip_prefix(['+', '-']).unwrap_or(text), ".inf" | ".Inf" | ".INF") => return None,
        _ => number(text).unwrap_or_else(|| text.into()),
    })
}

/// Returns the number that go-yaml reads in this text, or `None` if it reads the text as a string.
fn number(text: &str) -> Option<Value> {
    match text.as_bytes().first()? {
        b'.' if underscores_separate_digits(text) => float(&text.replace('_', "")),
        b'0'..=b'9' | b'+' | b'-' => {
            let digits = text.replace('_', "");
            integer(&digits).or_else(|| float(&digits))
        }
        _ => None,
    }
}

/// Tells whether each underscore has a digit on both sides. The text must not begin with an underscore.
fn underscores_separate_digits(text: &str) -> bool {
    let is_digit = |at: usize| text.as_bytes().get(at).is_some_and(u8::is_ascii_digit);
    text.match_indices('_').all(|(at, _)| is_digit(at - 1) && is_digit(at + 1))
}

/// Reads an integer in base 2, 8, 10 or 16. One that is written without a sign and fits only a `u64` becomes a float.
fn integer(text: &str) -> Option<Value> {
    // go-yaml accepts a sign after the prefix `0b`, as in `0b-11`, and after no other prefix.
    if let Some(signed) = text.strip_prefix("0b").filter(|rest| rest.starts_with(['+', '-'])) {
        return i64::from_str_radix(signed, 2).ok().map(Value::from);
    }
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (radix, digits) = match unsigned.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &unsigned[2..]),
        [b'0', b'o' | b'O', ..] => (8, &unsigned[2..]),
        [b'0', b'b' | b'B', ..] => (2, &unsigned[2..]),
        [b'0', ..] => (8, unsigned),
        _ => (10, unsigned),
    };
    if digits.starts_with('+') {
        return None;
    }
    let magnitude = u64::from_str_radix(digits, radix).ok()?;
    let value = if text.starts_with('-') { -i128::from(magnitude) } else { magnitude.into() };
    match i64::try_from(value) {
        Ok(exact) => Some(exact.into()),
        Err(_) => (unsigned == text).then(|| from_float(magnitude as f64)),
    }
}

/// Reads a finite decimal number, which may have an exponent.
fn float(text: &str) -> Option<Value> {
    let is_decimal = text.bytes().all(|byte| byte.is_ascii_digit() || b"+-.eE".contains(&byte));
    if !is_decimal {
        return None;
    }
    let value: f64 = text.parse().ok()?;
    value.is_finite().then(|| from_float(value))
}

/// Returns a float as it is after it was written as JSON and read again, which turns `1.0` into the integer `1`.
pub fn from_float(value: f64) -> Value {
    value.to_string().parse::<i64>().map_or_else(|_| value.into(), Value::from)
}

#[cfg(test)]
mod tests {
    use super::resolve;
    use serde_json::json;

    #[test]
    fn scalars_take_the_types_of_yaml_1_1() {
        let cases = json!({
            "yes": true, "N": false, "yEs": "yEs", "~": null, "nULL": "nULL", "0644": 420, "0O644": 420,
            "089": 89, "0X1f": 31, "0b11": 3, "+1": 1, "1__0": 10, "12e03": 12000, "1.": 1, "1.10": 1.1,
            ".5": 0.5, "-0.0": 0, "1:30": "1:30", "2001-01-01": "2001-01-01", "_1": "_1", "1e999": "1e999",
            "9223372036854775807": i64::MAX, "+inf": "+inf", "0x": "0x", "-": "-", "0x+1": "0x+1",
        });
        for (text, expected) in cases.as_object().unwrap() {
            assert_eq!(resolve(text).as_ref(), Some(expected), "{text}");
        }
        assert_eq!(resolve("-.inf"), None);
    }
}
