//! Finds the name that was meant.

/// How many characters are wrong, missing or extra, or pairs of them swapped.
pub fn edits(a: &str, b: &str) -> usize {
    strsim::osa_distance(a, b)
}

/// The first of the `known` names with the least `distance`, if that is at most what it is `allowed`.
///
/// For where a near miss changes what is done, so that the caller has to say exactly what is near.
pub fn nearest<'a>(
    known: impl IntoIterator<Item = &'a str>,
    distance: impl Fn(&str) -> usize,
    allowed: impl Fn(&str) -> usize,
) -> Option<&'a str> {
    let (distance, name) =
        known.into_iter().map(|name| (distance(name), name)).min_by_key(|&(distance, _)| distance)?;
    (distance <= allowed(name)).then_some(name)
}

/// The `known` name that is most like `wrong`, in any case, if one is much like it. Their starts count most.
pub fn likest<'a>(wrong: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let wrong = wrong.to_lowercase();
    let scored = known.into_iter().map(|name| (strsim::jaro_winkler(&wrong, &name.to_lowercase()), name));
    scored.filter(|(score, _)| *score >= 0.85).max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, name)| name)
}

/// The question that suggests `name`.
pub fn did_you_mean(name: &str) -> String {
    format!("did you mean `{name}`?")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_of_the_nearest_names_is_taken_if_it_is_near_enough() {
        let near = |wrong| nearest(["min", "max", "count"], |name| edits(name, wrong), |_| 1);
        assert_eq!(["cuont", "mix", "mean"].map(near), [Some("count"), Some("min"), None]);
    }

    #[test]
    fn capitals_do_not_hide_a_name() {
        let like = |wrong| likest(wrong, ["cycles", "LLC-loads"]);
        assert_eq!(["CYLCES", "LLC-lods", "flops"].map(like), [Some("cycles"), Some("LLC-loads"), None]);
    }
}
