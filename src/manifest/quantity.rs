//! This module compares Kubernetes quantities, such as `0.5` and `500m`. It uses integers, so that no rounding can make
//! two different amounts look equal.

use serde_json::Value;

use super::{Id, Path};

/// Tells whether the API server reads this field as a quantity. That is only known for built-in kinds.
pub fn is_quantity_field(id: &Id, path: &Path) -> bool {
    id.is_built_in()
        && match path.keys().as_slice() {
            [.., "containers" | "initContainers", "[]", "resources", "limits" | "requests", _]
            | [.., "spec", "resources", "limits" | "requests", _]
            | [.., "volumes", "[]", "emptyDir", "sizeLimit"]
            | [.., "resourceFieldRef", "divisor"] => true,
            ["spec", "hard", _] => id.kind == "ResourceQuota",
            ["spec", "capacity", _] => id.kind == "PersistentVolume",
            ["spec", "limits", "[]", "min" | "max" | "default" | "defaultRequest", _] => id.kind == "LimitRange",
            [.., "target", "value" | "averageValue"] => id.kind == "HorizontalPodAutoscaler",
            _ => false,
        }
}

/// Tells whether both values are quantities of exactly the same amount. A value that is no quantity equals nothing, not
/// even itself.
pub fn equal(left: &Value, right: &Value) -> bool {
    let amount = |value: &Value| match value {
        Value::String(text) => billionths(text),
        Value::Number(number) => billionths(&number.to_string()),
        _ => None,
    };
    amount(left).is_some_and(|left| Some(left) == amount(right))
}

/// Returns the amount of a quantity in billionths, which is the finest unit that Kubernetes stores. Returns `None` for
/// text that is no quantity, and for an amount that is negative, too large, or that the server would round.
fn billionths(text: &str) -> Option<u128> {
    let (number, suffix) = text.split_at(text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len()));
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let digits: u128 = format!("{whole}{fraction}").parse().ok()?;
    let position = |units: &[&str]| units.iter().position(|unit| *unit == suffix).map(|at| at as i32);
    let (factor, exponent) = if let Some(power) = position(&["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"]) {
        (1024u128.pow(power as u32 + 1), 0)
    } else if let Some(step) = position(&["n", "u", "m", "", "k", "M", "G", "T", "P", "E"]) {
        (1, step * 3 - 9)
    } else {
        (1, suffix.strip_prefix(['e', 'E'])?.parse::<i8>().ok()?.into())
    };
    let shift = exponent + 9 - i32::try_from(fraction.len()).ok()?;
    let (amount, scale) = (digits.checked_mul(factor)?, 10u128.checked_pow(shift.unsigned_abs())?);
    if shift >= 0 { amount.checked_mul(scale) } else { amount.is_multiple_of(scale).then(|| amount / scale) }
}

#[cfg(test)]
mod tests {
    use super::equal;
    use serde_json::json;

    #[test]
    fn amounts_are_exact() {
        for (left, right, same) in [
            (json!(0.5), json!("500m"), true),
            (json!("1024Mi"), json!("1Gi"), true),
            (json!("1e3"), json!("1k"), true),
            (json!("1.5Gi"), json!(1_610_612_736), true),
            (json!("1G"), json!("1Gi"), false),
            (json!("1m"), json!("1M"), false),
            (json!("9007199254740993"), json!("9007199254740992"), false),
            (json!("lots"), json!("many"), false),
            (json!(""), json!(0), false),
        ] {
            assert_eq!(equal(&left, &right), same, "{left} {right}");
        }
    }
}
