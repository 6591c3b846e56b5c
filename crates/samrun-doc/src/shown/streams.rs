//! Puts standard error where the document has it.
//!
//! Git buffers its output when it writes to a pipe, so its two streams come in another order than
//! on the writer's terminal. Only the order within each stream can be held against a document.

use std::collections::VecDeque;

use super::line::{PrintedLine, ShownLine};

/// The printed lines, merged in the way that best follows the shown ones. Which of them are
/// standard error is told by `stderr`, which may also hold what other commands wrote.
pub(super) fn interleave<'a>(
    shown: &[ShownLine],
    printed: &[PrintedLine<'a>],
    stderr: &str,
) -> Vec<PrintedLine<'a>> {
    let written: Vec<&str> = stderr.lines().map(super::last_drawing).collect();
    let is_error = |line: &PrintedLine| !line.text.is_empty() && written.contains(&line.text);
    let (mut errors, mut output): (VecDeque<_>, VecDeque<_>) =
        printed.iter().cloned().partition(is_error);

    let mut merged = Vec::with_capacity(printed.len());
    for (index, line) in shown
        .iter()
        .enumerate()
        .filter(|(_, line)| !line.is_ellipsis)
    {
        let comes_next = |stream: &VecDeque<PrintedLine>, line: &ShownLine| {
            stream.front().is_some_and(|printed| printed.is_like(line))
        };
        let output_fits_later = shown
            .get(index + 1)
            .is_some_and(|next| comes_next(&output, next));

        if comes_next(&errors, line) || !comes_next(&output, line) && output_fits_later {
            merged.extend(errors.pop_front());
        } else {
            merged.extend(output.pop_front());
        }
    }
    merged.extend(output.into_iter().chain(errors));
    merged
}
