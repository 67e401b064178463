//! Linux's notation for sets of CPUs, such as `0-7,16`.

/// CPU numbers stay below this. Linux supports 8192; the bound keeps bitmaps and lists small.
pub(crate) const CPU_ID_LIMIT: u32 = 1 << 16;

/// Writes CPUs as ascending ranges: `[16, 0, 1, 2]` gives `0-2,16`.
pub fn cpu_list(cpus: &[u32]) -> String {
    let mut sorted = cpus.to_vec();
    sorted.sort_unstable();
    sorted.dedup();
    let runs = sorted.chunk_by(|a, b| b - a == 1).map(|run| match run {
        [first, .., last] => format!("{first}-{last}"),
        one => one.iter().map(u32::to_string).collect(),
    });
    runs.collect::<Vec<_>>().join(",")
}

/// Reads a list as the kernel writes it: ascending and not empty.
pub fn parse(text: &str) -> Option<Vec<u32>> {
    let mut cpus: Vec<u32> = Vec::new();
    for range in text.trim().split(',') {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        let (first, last): (u32, u32) = (first.parse().ok()?, last.parse().ok()?);
        if first > last || last >= CPU_ID_LIMIT || cpus.last().is_some_and(|&previous| previous >= first) {
            return None;
        }
        cpus.extend(first..=last);
    }
    Some(cpus)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_are_sorted_ranges() {
        assert_eq!(cpu_list(&[]), "");
        assert_eq!(cpu_list(&[16, 3, 0, 1, 2, 2, u32::MAX]), "0-3,16,4294967295");
        assert_eq!(parse("0-2,16\n"), Some(vec![0, 1, 2, 16]));
    }

    #[test]
    fn malformed_lists_are_refused() {
        for text in ["", "\n", "3-1", "0-4000000000", "1,1", "a", "1-", "-1"] {
            assert_eq!(parse(text), None, "{text:?}");
        }
    }
}
