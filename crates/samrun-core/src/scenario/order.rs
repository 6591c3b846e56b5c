//! Sorts tasks so that each comes after those that it depends on.

use std::collections::BTreeSet;

/// `needs` has, for each position, the positions that must come before it. Of those that are ready,
/// the lowest goes first. The error is a cycle, which ends where it starts.
pub fn by_dependencies(needs: &[Vec<usize>]) -> Result<Vec<usize>, Vec<usize>> {
    let mut waiting: Vec<_> = needs.iter().map(Vec::len).collect();
    let mut needed_by = vec![Vec::new(); needs.len()];
    for (at, own) in needs.iter().enumerate() {
        for &need in own {
            needed_by[need].push(at);
        }
    }

    let mut ready: BTreeSet<_> = (0..needs.len()).filter(|&at| waiting[at] == 0).collect();
    let mut order = Vec::new();
    while let Some(at) = ready.pop_first() {
        order.push(at);
        for &next in &needed_by[at] {
            waiting[next] -= 1;
            if waiting[next] == 0 {
                ready.insert(next);
            }
        }
    }

    // Each that still waits does so for another that waits, so following them leads into a cycle.
    let is_waiting = |at: &usize| waiting[*at] > 0;
    let mut path = Vec::new();
    let mut next = (0..needs.len()).find(is_waiting);
    while let Some(at) = next {
        if let Some(start) = path.iter().position(|&seen| seen == at) {
            return Err([&path[start..], &[at]].concat());
        }
        path.push(at);
        next = needs[at].iter().copied().find(is_waiting);
    }
    Ok(order)
}

#[cfg(test)]
mod tests {
    use super::by_dependencies;

    #[test]
    fn the_lowest_ready_position_goes_first() {
        let needs = [vec![2], vec![], vec![], vec![]];
        assert_eq!(by_dependencies(&needs), Ok(vec![1, 2, 0, 3]));
    }

    #[test]
    fn a_cycle_is_named_without_what_only_waits_for_it() {
        let needs = [vec![1], vec![2], vec![1]];
        assert_eq!(by_dependencies(&needs), Err(vec![1, 2, 1]));
    }
}
