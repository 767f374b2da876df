//! Values that look random and are computed from text which the trace does not show. Their shape can hide any change.

use lazy_regex::regex;

use super::tokens::{encoded_text, tokens};
use crate::manifest::{Path, walk};
use crate::verdict::facts::Facts;
use crate::verdict::templates::{actions_in, code_behind};
use crate::verdict::trace::Trace;

/// Whether a field of the render holds a hash that is not traced, or one that the chart has reshaped.
pub fn hides_its_input(facts: &Facts, position: usize, path: &Path) -> bool {
    let (object, Some(trace)) = (&facts.new.objects[position], &facts.trace) else { return false };
    let code = code_with_tpl(facts, trace, &object.source, path);
    // A hash of nothing but a draw is just one more random string.
    let of_a_draw = regex!(r"(?-u)\b(rand\w+ \d+|uuidv4)\)? *\| *\w+sum\b|\b\w+sum \(?(rand\w+ \d+|uuidv4)(\)| *[|}])");
    let others = of_a_draw.replace_all(&code, "");
    if regex!(r"(?-u)\b(sha512sum|adler32sum|encryptAES|derivePassword)\b").is_match(&others) {
        return true;
    }
    let calls_a_hash = regex!(r#"(?-u)[\s({|](sha256sum|sha1sum|bcrypt|htpasswd)[\s)}|]"#).is_match(&others);
    if others != code && !calls_a_hash {
        return false;
    }
    let [first, second] = [Some(object.stored_tree()), trace.second_tree(position)]
        .map(|tree| tree.and_then(|tree| Some(object.id.text_at(path, path.get(&tree)?))).unwrap_or_default());
    let (whole, marks) = (whole_hashes(&second, trace), trace.marks_at(position, path));
    let is_reshaped = |output: &str| !first.contains(output) && !whole.iter().any(|hash| hash.ends_with(output));
    marks.iter().any(|mark| is_reshaped(&mark.output))
        || (whole.is_empty() && (calls_a_hash || (marks.is_empty() && trace.is_marked_at(position, path))))
}

/// `tpl` may run any of the chart's other files, and any of the values.
fn code_with_tpl(facts: &Facts, trace: &Trace, source: &str, path: &Path) -> String {
    let mut code = code_behind(&trace.templates, source, path.last_key());
    if regex!(r"(?-u)\btpl\b").is_match(&code) {
        let mut add = |text: &str| code.extend(actions_in(text));
        trace.templates.iter().filter(|(file, _)| !file.contains("/templates/")).for_each(|(_, text)| add(text));
        for (key, value) in facts.rendered.iter().flat_map(|release| &release.values) {
            walk(key, value, &mut |_, value| add(value.as_str().unwrap_or_default()));
        }
    }
    code
}

/// The results of traced calls that stand in `text` as they were printed, which is where they are verified.
fn whole_hashes(text: &str, trace: &Trace) -> Vec<String> {
    let of_token = |token: &str| match encoded_text(token) {
        _ if trace.input_of(token).is_some_and(|(function, _)| function.digest("").is_some()) => vec![token.into()],
        _ if token.starts_with("$2") && trace.password_of(token).is_some() => vec![token.into()],
        inner => inner.map(|inner| whole_hashes(&inner, trace)).unwrap_or_default(),
    };
    tokens(text).into_iter().flat_map(of_token).collect()
}
