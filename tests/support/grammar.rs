//! Templates from a seed, which use the whole grammar of Go's templates.
//!
//! Each template has a twin, in which a function with a fixed result stands in place of each random one. If the copy of
//! a chart is given those results, it has to render exactly what Helm renders for the twin.

use fastrand::Rng;

/// The time that the twin has in place of `now`.
pub const CLOCK: &str = "2031-05-06T07:08:09Z";
/// What the twin has in place of `uuidv4`.
pub const UUID: &str = "no-uuid";
/// The values that the templates read.
pub const VALUES: &str = "word: plum\nusers: [{name: ann}, {name: bob}, {role: none}]\nports: {http: a, dns: b}\n";
/// The caller writes this character as one byte, which is then not UTF-8.
pub const LATIN_1: char = '¤';

/// A line end. The output stands in a YAML block, so every line is indented.
const NEW_LINE: &str = "\n    ";
const STRINGS: [&str; 8] =
    [r#""a""#, r#""""#, r#""}} \" {{""#, "`raw \\`", "`two\n    lines`", r#""\x41\u00e9""#, r#""/* now */""#, r#""'""#];
const OTHER_LITERALS: [&str; 16] = [
    "1", "-7", "+3", "0x1F", "0o17", "0b11", "1_000", ".5", "1e3", "0x1p-2", "2i", "1+2i", "'a'", r"'\''", "'\"'",
    "true",
];

/// What dot or `$` holds, as far as a template may rely on it.
#[derive(Clone, Copy, PartialEq)]
enum Holds {
    Context,
    Text,
    Nil,
    Unknown,
}

/// What an action can use where it stands.
#[derive(Clone)]
struct Scope {
    dot: Holds,
    root: Holds,
    /// The variables that hold a text.
    variables: Vec<String>,
    is_in_range: bool,
    /// How many more levels may nest here.
    depth: u32,
}

impl Scope {
    fn of_template(argument: Holds, depth: u32) -> Self {
        Self { dot: argument, root: argument, variables: Vec::new(), is_in_range: false, depth }
    }

    fn deeper(&self) -> Self {
        Self { depth: self.depth.saturating_sub(1), ..self.clone() }
    }

    fn with_dot(&self, dot: Holds) -> Self {
        Self { dot, ..self.deeper() }
    }
}

pub struct Writer {
    rng: Rng,
    seed: u64,
    is_twin: bool,
    /// Whether Helm's Go is new enough for `else with` and for a `range` over a number.
    has_new_syntax: bool,
    /// The `define`s of the helpers that were called so far.
    defines: String,
    names: u32,
}

impl Writer {
    pub fn new(seed: u64, is_twin: bool, has_new_syntax: bool) -> Self {
        Self { rng: Rng::with_seed(seed), seed, is_twin, has_new_syntax, defines: String::new(), names: 0 }
    }

    /// Returns a file that renders a ConfigMap, and a partial that goes with it.
    pub fn files(mut self) -> [String; 2] {
        let body = self.body(Scope::of_template(Holds::Context, 4));
        let head = format!("apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: seed-{}}}\n", self.seed);
        let file = format!("{head}data:\n  text: |{NEW_LINE}<{body}>");
        if self.rng.bool() { [file + &self.defines, String::new()] } else { [file, self.defines] }
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    fn name(&mut self) -> String {
        self.names += 1;
        format!("s{}_{}", self.seed, self.names)
    }

    fn action(&mut self, inside: &str) -> String {
        let open = self.pick(&["{{", "{{ ", "{{- ", "{{-\n\t"]);
        let close = self.pick(&["}}", " }}", " -}}", "\r\n-}}"]);
        format!("{open}{inside}{close}")
    }

    /// Writes an action that begins with a keyword, which needs no space before a dot or a parenthesis.
    fn control(&mut self, keyword: &str, pipeline: &str) -> String {
        let space = if self.rng.bool() && pipeline.starts_with(['.', '(']) { "" } else { " " };
        self.action(&format!("{keyword}{space}{pipeline}"))
    }

    fn body(&mut self, mut scope: Scope) -> String {
        (0..self.rng.u32(1..=3)).map(|_| self.statement(&mut scope) + self.plain_text()).collect()
    }

    fn plain_text(&mut self) -> &'static str {
        self.pick(&["", "", " ", NEW_LINE, "x", "}}", "{ ", " - ", "é", "\"", "`"])
    }

    fn statement(&mut self, scope: &mut Scope) -> String {
        match self.rng.u32(..if scope.depth == 0 { 8 } else { 16 }) {
            0 => self.pick(&["{{/* {{ now }} \" */}}", "{{- /* a\n b */ -}}", "{{/**/ -}}"]).to_owned(),
            1 => {
                let (variable, text) = (format!("${}", self.name()), self.text(scope));
                scope.variables.push(variable.clone());
                let declares = self.pick(&[":=", " := "]);
                self.action(&format!("{variable}{declares}{text}"))
            }
            2 if !scope.variables.is_empty() => {
                let (variable, text) = (self.variable(scope), self.text(scope));
                self.action(&format!("{variable} = {text}"))
            }
            3 => self.edit_of_context(scope),
            4 if scope.is_in_range => {
                let (condition, jump) = (self.condition(scope), self.pick(&["break", "continue"]));
                self.control("if", &condition) + &self.action(jump) + &self.action("end")
            }
            5 => {
                let printed = self.pick(&OTHER_LITERALS);
                self.action(printed)
            }
            8 | 9 => self.branches(scope),
            10 | 11 => self.with(scope),
            12 | 13 => self.range(scope),
            14 => {
                let (argument, holds) = self.argument(scope);
                let name = self.helper(holds, scope);
                let argument = if argument == "nil" { "" } else { &argument };
                self.action(&format!("template {name} {argument}"))
            }
            15 => {
                let (name, (argument, holds)) = (self.name(), self.argument(scope));
                let argument = if argument == "nil" { "(dict).none" } else { &argument };
                let start = self.action(&format!("block \"{name}\" {argument}"));
                start + &self.body(Scope::of_template(holds, scope.depth - 1)) + &self.action("end")
            }
            _ => {
                let text = self.text(scope);
                self.action(&text)
            }
        }
    }

    fn branches(&mut self, scope: &Scope) -> String {
        let mut written = String::new();
        for keyword in ["if", "else if", "else if"].into_iter().take(self.rng.usize(1..=3)) {
            let condition = self.condition(scope);
            written += &(self.control(keyword, &condition) + &self.body(scope.deeper()));
        }
        written + &self.else_and_end(scope)
    }

    fn with(&mut self, scope: &Scope) -> String {
        let mut written = String::new();
        let most = if self.has_new_syntax { 2 } else { 1 };
        for keyword in ["with", "else with"].into_iter().take(self.rng.usize(1..=most)) {
            let (argument, holds) = self.argument(scope);
            let (mut inner, mut pipeline) = (scope.with_dot(holds), argument.clone());
            if argument == "nil" {
                pipeline = "(dict).none".to_owned();
            }
            if holds == Holds::Text {
                let variable = format!("${}", self.name());
                pipeline = format!("{variable} := {argument}");
                inner.variables.push(variable);
            }
            written += &(self.control(keyword, &pipeline) + &self.body(inner));
        }
        written + &self.else_and_end(scope)
    }

    fn range(&mut self, scope: &Scope) -> String {
        let (first, second) = (self.operand(scope), self.operand(scope));
        let mut has_keys = true;
        let (collection, item) = match (self.rng.u32(..9), self.context(scope)) {
            (0, _) => (format!("dict \"b\" {first} \"a\" {second}"), Holds::Text),
            (1, _) => (format!("list (dict \"name\" {first}) (dict \"word\" {second}) nil"), Holds::Unknown),
            (2, _) => (self.pick(&["until 2", "list", "(dict).none", "list 1 1 2.5"]).to_owned(), Holds::Unknown),
            (3, _) if self.has_new_syntax => {
                has_keys = false;
                (self.pick(&["2", "0", "-2", "sub 1 3", "add 1 1"]).to_owned(), Holds::Unknown)
            }
            (4, Some(context)) => (format!("{}.Values.users", context.trim_matches('.')), Holds::Unknown),
            (5, Some(context)) => (format!("{}.Values.ports", context.trim_matches('.')), Holds::Text),
            (6, Some(context)) => (format!("list {context}"), Holds::Context),
            _ => (format!("list {first} {second}"), Holds::Text),
        };
        let mut inner = Scope { is_in_range: true, ..scope.with_dot(item) };
        let (key, value) = (format!("${}", self.name()), format!("${}", self.name()));
        let (before, declared) = match self.rng.u32(..5) {
            0 => (String::new(), format!("{value} := ")),
            1 if has_keys => (String::new(), format!("{key},{value}:=")),
            2 => (self.action(&format!("{value} := 0")), format!("{value} = ")),
            3 if has_keys => (format!("{{{{{key} := 0}}}}{{{{{value} := 0}}}}"), format!("{key}, {value} = ")),
            _ => (String::new(), String::new()),
        };
        let mut start = before + &self.control("range", &format!("{declared}{collection}"));
        if declared.contains(',') {
            start += &self.action(&key);
        }
        if item == Holds::Text && !declared.is_empty() {
            inner.variables.push(value);
        }
        // Go runs the `else` of a `range` outside the loop, and yet lets that `range` catch a `break` there.
        start + &self.body(inner) + &self.else_and_end(&Scope { is_in_range: false, ..scope.clone() })
    }

    fn else_and_end(&mut self, scope: &Scope) -> String {
        let otherwise = if self.rng.bool() { self.action("else") + &self.body(scope.deeper()) } else { String::new() };
        otherwise + &self.action("end")
    }

    fn edit_of_context(&mut self, scope: &Scope) -> String {
        let text = format!("(adler32sum {})", self.operand(scope));
        let edit = match (self.context(scope), self.rng.u32(..6)) {
            (_, 0) if scope.root == Holds::Context => "$ = deepCopy $".to_owned(),
            (_, 0) if scope.root == Holds::Text => format!("$ = {text}"),
            (Some(context), 1) => format!("$_ := set {context} \"extra\" {text}"),
            (Some(context), 2) => format!("$_ := set ({context}).Release \"Extra\" {text}"),
            (Some(context), 3) => format!("$_ := set {context} \"Release\" (deepCopy ({context}).Release)"),
            (Some(context), 4) => format!("$_ := mergeOverwrite ({context}).Values (dict \"extra\" {text})"),
            (Some(context), _) => format!("$_ := unset {context} \"extra\""),
            (None, _) => text,
        };
        self.action(&edit)
    }

    /// Returns dot or `$`, if one of them holds Helm's context.
    fn context(&mut self, scope: &Scope) -> Option<&'static str> {
        match (scope.dot == Holds::Context, scope.root == Holds::Context) {
            (true, true) => Some(self.pick(&[".", "$"])),
            (true, false) => Some("."),
            (false, true) => Some("$"),
            (false, false) => None,
        }
    }

    fn variable(&mut self, scope: &Scope) -> String {
        scope.variables[self.rng.usize(..scope.variables.len())].clone()
    }

    /// Returns a pipeline whose truth is the same for the chart and its twin.
    fn condition(&mut self, scope: &Scope) -> String {
        match self.rng.u32(..5) {
            0 => self.pick(&["true", "false", "0", ".5", "(list)"]).to_owned(),
            1 => format!("not {}", self.operand(scope)),
            2 => format!("and {} {}", self.operand(scope), self.operand(scope)),
            _ => self.text(&scope.deeper()),
        }
    }

    /// Returns an operand for a helper, and what the helper's dot then holds.
    fn argument(&mut self, scope: &Scope) -> (String, Holds) {
        match (self.rng.u32(..8), self.context(scope)) {
            (0, _) => (self.pick(&["nil", "(dict).none"]).to_owned(), Holds::Nil),
            (1, _) => (self.operand(scope), Holds::Text),
            (2, _) => (self.pick(&["0", "(list)", "(dict)", "(split \",\" \"a,b\")"]).to_owned(), Holds::Unknown),
            (3, _) if scope.dot != Holds::Unknown => (".".to_owned(), scope.dot),
            (4, Some(context)) => (format!("(deepCopy {context})"), Holds::Context),
            (_, Some(context)) => (context.to_owned(), Holds::Context),
            (_, None) => ("$".to_owned(), scope.root),
        }
    }

    /// Defines a new helper, and returns its name as a string in one of its spellings.
    fn helper(&mut self, argument: Holds, caller: &Scope) -> String {
        let name = self.name();
        let spellings = [format!("\"{name}.h\""), format!("`{name}.h`"), format!("\"{name}\\x2e\\150\"")];
        let [defined, called] = [(); 2].map(|()| spellings[self.rng.usize(..3)].clone());
        let start = self.action(&format!("define {defined}"));
        let whole = start + &self.body(Scope::of_template(argument, caller.depth - 1)) + &self.action("end");
        self.defines += &whole;
        called
    }

    fn operand(&mut self, scope: &Scope) -> String {
        format!("({})", self.text(&scope.deeper()))
    }

    /// Returns the chart's spelling of something random, or the twin's.
    fn either(&self, in_chart: &str, in_twin: &str) -> String {
        if self.is_twin { in_twin } else { in_chart }.to_owned()
    }

    fn draw(&mut self) -> String {
        let function = self.pick(&["randAlpha", "randAlphaNum", "randNumeric"]);
        let (function, length) = (self.either(function, "seq"), self.pick(&["1", "3", "0x4", "1_2"]));
        match self.rng.u32(..7) {
            0 => format!("{length}|{function}"),
            1 => format!("{function} 1e1 | upper | trunc 5"),
            2 => format!("print {}", self.either("uuidv4", &format!("\"{UUID}\""))),
            3 => format!("{} 3 5 | toString", self.either("randInt", "add")),
            4 => format!("{function} (len \"abc\") | b64enc |"),
            _ => format!("{function} {length}"),
        }
    }

    fn time(&mut self) -> String {
        let now = self.either("now", &format!("(toDate \"2006-01-02T15:04:05Z07:00\" \"{CLOCK}\")"));
        let uses = [" | date \"2006-01\"", " | quote", " | toJson", " | toYaml", ".Unix | print", ".Format \"15:04\""];
        now + self.pick(&uses)
    }

    fn reading_of_context(&mut self, context: &str) -> String {
        let fields = context.trim_matches('.');
        match self.rng.u32(..9) {
            0 => format!("toYaml {context} | adler32sum"),
            1 => format!("pick {context} \"Release\" | toJson"),
            2 => format!("deepCopy {context} | toJson | sha1sum"),
            3 => format!("keys {context} | sortAlpha | join \",\""),
            4 => format!("index {context} \"Release\" | len | print"),
            5 => format!("{fields}.Files.Get \"files/word\""),
            6 => format!("\"v1\" | {fields}.Capabilities.APIVersions.Has | print"),
            7 => format!("{fields}.Values.none | keys | toJson"),
            _ => format!("{fields}.Values.word"),
        }
    }

    /// Returns a call of `tpl`. Its text defines the helpers that it calls, or leaves that to the template around it.
    fn tpl(&mut self, scope: &Scope) -> String {
        let (argument, holds) = self.argument(scope);
        let outer = if self.rng.bool() { Some(std::mem::take(&mut self.defines)) } else { None };
        let mut text = self.body(Scope::of_template(holds, scope.depth - 1));
        if let Some(outer) = outer {
            text += &std::mem::replace(&mut self.defines, outer);
        }
        let text = serde_json::to_string(&text).expect("a string is JSON");
        match self.rng.u32(..3) {
            0 => format!("tpl (print ({}) {text}) {argument}", self.draw()),
            _ => format!("tpl {text} {argument}"),
        }
    }

    /// Returns a pipeline that gives a string.
    fn text(&mut self, scope: &Scope) -> String {
        match (self.rng.u32(..if scope.depth == 0 { 10 } else { 20 }), self.context(scope)) {
            (0, _) => self.pick(&STRINGS).to_owned(),
            (1, _) if !scope.variables.is_empty() => self.variable(scope),
            (2, _) if scope.dot == Holds::Text => ".".to_owned(),
            (2, _) if scope.dot == Holds::Nil => ".auth.word | default \"none\"".to_owned(),
            (3, _) if scope.root == Holds::Text => "$".to_owned(),
            (3, _) if scope.root == Holds::Nil => "kindOf $.auth".to_owned(),
            (4 | 5, Some(context)) => self.reading_of_context(context),
            (6, _) => self.time(),
            (10, _) => format!("printf \"%s%v\" {} {}", self.operand(scope), self.pick(&OTHER_LITERALS)),
            (11, _) => {
                let function = self.pick(&["or", "and", "default", "cat"]);
                format!("{} | {function} {}", self.operand(scope), self.operand(scope))
            }
            (12, _) => format!("(dict \"a\" (dict \"b\" {})).a.b", self.operand(scope)),
            (13, _) => format!("print ($inner := {}) $inner (semver \"1.2.3\").Minor", self.operand(scope)),
            (14, _) => format!("dict \"b\" 1 \"a\" 2 | {} | join `+`", self.either("keys", "keys | sortAlpha")),
            (15 | 16, _) => {
                let (argument, holds) = self.argument(scope);
                let name = self.helper(holds, scope);
                if self.rng.bool() {
                    format!("include {name} {argument}")
                } else {
                    format!("include ({name}) {argument}")
                }
            }
            (17 | 18, _) => self.tpl(scope),
            (19, _) => {
                let (name, draw) = (self.name(), self.draw());
                self.defines += &format!("{{{{ define \"{name}\" }}}}caf{LATIN_1}{{{{ {draw} }}}}{{{{ end }}}}");
                format!("include \"{name}\" 0 | b64enc")
            }
            _ => self.draw(),
        }
    }
}
