//! Groups of tests that belong in one job.

use std::collections::HashMap;
use std::hash::Hash;

/// Takes, for each test, the things that tie it to any other test that has them. Returns, for each
/// test that is tied to another, the first test of its group.
pub fn groups<T: Hash + Eq>(
    tests: impl IntoIterator<Item: IntoIterator<Item = T>>,
) -> Vec<Option<usize>> {
    fn first(earlier: &mut [usize], mut test: usize) -> usize {
        while earlier[test] != test {
            earlier[test] = earlier[earlier[test]];
            test = earlier[test];
        }
        test
    }

    let (mut earlier, mut holders) = (Vec::new(), HashMap::new());
    for (test, ties) in tests.into_iter().enumerate() {
        earlier.push(test);
        for tie in ties {
            let holder = *holders.entry(tie).or_insert(test);
            let pair = [holder, test].map(|test| first(&mut earlier, test));
            earlier[pair[0].max(pair[1])] = pair[0].min(pair[1]);
        }
    }
    let firsts: Vec<_> = (0..earlier.len()).map(|test| first(&mut earlier, test)).collect();
    let mut sizes = vec![0; firsts.len()];
    firsts.iter().for_each(|&first| sizes[first] += 1);
    firsts.into_iter().map(|first| (sizes[first] > 1).then_some(first)).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn ties_chain_through_a_third_test() {
        let groups = super::groups(["a", "b", "c", "ca", "", "bb"].map(str::chars));
        assert_eq!(groups, [Some(0), Some(1), Some(0), Some(0), None, Some(1)]);
    }
}
