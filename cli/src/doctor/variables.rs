//! Variables that look like tally's settings, and are not.

const PREFIX: &str = "TALLY_";

/// The least share of a name's letters, after the prefix, that a slip of the hand leaves in place.
const LEAST_LIKENESS: f64 = 0.6;

pub enum Stranger<'a> {
    /// It was probably meant to be this setting.
    Misspelt(&'a str),
    /// It has our prefix, as another product's variables may.
    Unknown,
}

/// `None` for a setting, and for a name that has nothing to do with tally.
pub fn examine<'a>(name: &str, known: &[&'a str]) -> Option<Stranger<'a>> {
    let tidy = name.trim().to_ascii_uppercase().replace('-', "_");
    let (prefix, rest) = tidy.trim_start_matches("RUBY_").trim_start_matches("GC_").split_once('_')?;
    let is_ours = prefix.starts_with('T') && strsim::damerau_levenshtein(prefix, "TALLY") <= 1;
    if !is_ours || known.contains(&name) {
        return None;
    }
    let likeness = |setting: &str| {
        let own = setting.trim_start_matches(PREFIX);
        let shares_a_word = rest.starts_with(own) || rest.split('_').any(|word| own.split('_').any(|own| own == word));
        strsim::normalized_damerau_levenshtein(rest, own) + if shares_a_word { LEAST_LIKENESS } else { 0.0 }
    };
    match known.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b))) {
        Some(setting) if likeness(setting) >= LEAST_LIKENESS => Some(Stranger::Misspelt(setting)),
        _ => name.starts_with(PREFIX).then_some(Stranger::Unknown),
    }
}
