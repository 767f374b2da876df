//! What a generated chart is made of, and how a seed chooses it.

use fastrand::Rng;

use super::mail::Mail;
use super::place::{Form, Place, Site};
use super::source::Source;
use super::storage::Storage;
use super::{one_in, pick};

#[derive(Clone)]
pub struct Chart {
    pub parts: Vec<Part>,
    /// The names under which the subchart is rendered.
    pub aliases: Vec<&'static str>,
    pub is_bumped: bool,
    pub has_new_setting: bool,
    pub has_new_comment: bool,
    /// The fixed text beside the draws is another.
    pub is_reworded: bool,
    pub is_reversed: bool,
    /// Whether the chart's own values.yaml turns the rotation switch on.
    pub rotates_by_default: bool,
    pub mail: Option<Mail>,
    pub storage: Option<Storage>,
}

/// A template file with a Secret, a ConfigMap and perhaps a workload.
#[derive(Clone)]
pub struct Part {
    pub name: &'static str,
    pub is_in_subchart: bool,
    /// Whether a value can switch all its objects off.
    pub is_optional: bool,
    /// Its Secret is a hook that each upgrade runs.
    pub is_hook: bool,
    /// The event of another hook, which draws and which no upgrade runs.
    pub idle_hook: Option<&'static str>,
    pub has_checksum: bool,
    pub has_lookup_checksum: bool,
    pub draws: Vec<Draw>,
}

#[derive(Clone)]
pub struct Draw {
    pub name: &'static str,
    pub source: Source,
    pub length: usize,
    pub route: Route,
    pub binding: Binding,
    pub each: Option<Loop>,
    /// The function by which a password in the values takes the draw's place.
    pub fallback: Option<&'static str>,
    pub places: Vec<Place>,
}

/// How the template reaches the random function.
#[derive(Clone, Copy, PartialEq)]
pub enum Route {
    Direct,
    HelperWithRoot,
    HelperWithDict,
    HelperWithString,
    TplOfValue,
    TplOfFile,
    /// A helper draws once, and leaves the result in `.Values` for all files.
    Remembered,
    /// It draws only if `lookup` finds no deployed value, or if the user asks for a rotation.
    ReadBack,
}

/// How the result gets to its places.
#[derive(Clone, Copy, PartialEq)]
pub enum Binding {
    Inline,
    With,
    Variable,
    Set,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Loop {
    Names,
    Entries,
    Map,
}

impl Chart {
    pub fn random(random: &mut Rng) -> Self {
        let first = Part::random(random, "auth", &["alpha", "bravo", "delta"]);
        let second =
            one_in(random, 3).then(|| Part { is_optional: true, ..Part::random(random, "store", &["kilo", "lima"]) });
        Self {
            parts: [first].into_iter().chain(second).collect(),
            aliases: pick(random, &[vec!["db"], vec!["one"], vec!["one", "two"]]),
            is_bumped: false,
            has_new_setting: false,
            has_new_comment: false,
            is_reworded: false,
            is_reversed: false,
            rotates_by_default: false,
            mail: one_in(random, 8).then(|| Mail::random(random)),
            storage: one_in(random, 8).then(|| Storage::random(random)),
        }
    }

    pub fn has_subchart(&self) -> bool {
        self.parts.iter().any(|part| part.is_in_subchart)
    }

    /// Each `.Chart.Name` under which a part is rendered.
    pub fn scopes(&self, part: &Part) -> Vec<&'static str> {
        if part.is_in_subchart { self.aliases.clone() } else { vec!["app"] }
    }

    pub fn draws(&self) -> impl Iterator<Item = &Draw> {
        self.parts.iter().flat_map(|part| &part.draws)
    }

    pub fn has_form(&self, is_wanted: impl Fn(Form) -> bool) -> bool {
        self.draws().flat_map(|draw| &draw.places).any(|place| is_wanted(place.form))
    }

    pub fn reads_back(&self) -> bool {
        self.draws().any(|draw| draw.route == Route::ReadBack)
    }
}

impl Part {
    fn random(random: &mut Rng, name: &'static str, draws: &[&'static str]) -> Self {
        let is_hook = one_in(random, 20);
        Self {
            name,
            is_in_subchart: one_in(random, 4),
            is_optional: false,
            is_hook,
            idle_hook: one_in(random, 8).then(|| pick(random, &["pre-install", "test"])),
            has_checksum: !is_hook && random.bool(),
            has_lookup_checksum: one_in(random, 8),
            draws: draws[..random.usize(1..=draws.len())].iter().map(|name| Draw::random(random, name)).collect(),
        }
    }
}

impl Draw {
    pub fn random(random: &mut Rng, name: &'static str) -> Self {
        use Route::*;
        let (source, length) = (Source::random(random), pick(random, &[16, 20, 24]));
        if source.is_pem() {
            let places = pem_places(random, source);
            return Self {
                name,
                source,
                length,
                route: Direct,
                binding: Binding::Variable,
                each: None,
                fallback: None,
                places,
            };
        }
        let helpers = [HelperWithRoot, HelperWithDict, HelperWithString, TplOfValue, TplOfFile, Remembered, ReadBack];
        let mut route = if one_in(random, 4) { Direct } else { pick(random, &helpers) };
        // A rotation of a short draw may give the same value again, and nobody could tell whether it took place.
        if source.is_short() && route == ReadBack {
            route = Direct;
        }
        let mut places = if source.is_short() { short_places(random) } else { places(random, route) };
        // A cut of a value of many calls stores some of them whole and others not at all, so it has no single fate.
        if !source.is_one_call() && !places.iter().any(|place| place.spells_credential()) {
            for place in places.iter_mut().filter(|place| place.form == Form::Cut) {
                place.form = Form::Digest("sha256sum");
            }
        }
        // A loop makes it likely that two short draws are equal.
        let each = (!matches!(route, Remembered | ReadBack) && (source.is_short() || one_in(random, 4)))
            .then(|| pick(random, &[Loop::Names, Loop::Entries, Loop::Map]));
        let binding = match route {
            Remembered => Binding::Inline,
            _ if places.len() == 1 && !one_in(random, 3) => {
                pick(random, &[Binding::Inline, Binding::Inline, Binding::With])
            }
            _ if each.is_some() || one_in(random, 4) => Binding::Set,
            _ => Binding::Variable,
        };
        let is_password = !source.is_short() && places[0].site.holds_credentials();
        let can_be_given = is_password && each.is_none() && route != ReadBack;
        let fallback = (can_be_given && random.bool()).then(|| pick(random, &["default", "or"]));
        Self { name, source, length, route, binding, each, fallback, places }
    }

    /// Returns the key of the place with this index. In a loop, the item is added to it.
    pub fn key(&self, at: usize) -> String {
        format!("{}{at}{}", self.name, self.places[at].key_suffix)
    }

    pub fn is_credential(&self) -> bool {
        self.places.iter().any(|place| place.site.holds_credentials())
    }
}

fn pem_places(random: &mut Rng, source: Source) -> Vec<Place> {
    let site = pick(random, &[Site::Data, Site::StringData]);
    if !source.is_certificate() {
        return vec![Place::new(site, Form::Plain)];
    }
    let authority = (source == Source::Chain && !one_in(random, 3))
        .then(|| Place::new(pick(random, &[site, Site::ConfigMap]), Form::Authority));
    ["Cert", "Key"].map(|member| Place::new(site, Form::Member(member))).into_iter().chain(authority).collect()
}

fn short_places(random: &mut Rng) -> Vec<Place> {
    let sites = [Site::Data, Site::StringData, Site::SecretLine, Site::ConfigMap, Site::ConfigMapLine];
    let forms = [Form::Plain, Form::Plain, Form::Prefixed, Form::Url, Form::Json];
    (0..random.usize(1..=2)).map(|_| Place::new(pick(random, &sites), pick(random, &forms))).collect()
}

fn places(random: &mut Rng, route: Route) -> Vec<Place> {
    use Site::*;
    let lasting = [Data, Data, StringData, StringData, SecretLine, ConfigMap, ConfigMapLine, Variable];
    let mut first = if route == Route::ReadBack {
        Place::new(pick(random, &[Data, StringData]), Form::Plain)
    } else if one_in(random, 25) {
        return vec![Place::new(PodAnnotation, Form::Plain)];
    } else {
        // A draw that cannot be read stops the upgrade, which would hide what becomes of the chart's other draws.
        let forms = if one_in(random, 20) { Form::LOSSY } else { Form::READABLE };
        Place::new(pick(random, &lasting), pick(random, forms))
    };
    if first.site.is_in_secret() && one_in(random, 3) {
        first.key_suffix = "_password";
    }
    let mut places = vec![first];
    for _ in 0..pick(random, &[0, 0, 1, 1, 2]) {
        let site = if route == Route::Remembered && random.bool() {
            Client
        } else if one_in(random, 5) {
            pick(random, &[Annotation, PodAnnotation])
        } else {
            pick(random, &lasting)
        };
        let forms = if random.bool() { Form::LOSSY } else { Form::READABLE };
        places.push(Place::new(site, pick(random, forms)));
    }
    places
}
