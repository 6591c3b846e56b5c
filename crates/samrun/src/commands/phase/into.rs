//! `samrun phase restore --into`

use super::Here;
use crate::cli::Exit;
use samrun_core::Result;
use serde::Serialize;
use std::path::Path;

#[derive(Serialize)]
struct IntoSummary<'a> {
    restored: &'a str,
    path: &'a str,
    left_out: &'a [String],
    dry_run: bool,
}

pub(super) fn run(name: Option<&str>, folder: &Path, dry_run: bool, here: &Here) -> Result<Exit> {
    let service = here.open_read_only()?;
    let point = service.point_to_restore(name)?;
    let left_out = samrun_bisect::export(&service.home, &point, folder, dry_run)?;

    here.warn(
        left_out
            .iter()
            .map(|left| format!("not in the point: {left}")),
    );
    let summary = IntoSummary {
        restored: &point.id,
        path: &folder.to_string_lossy(),
        left_out: &left_out,
        dry_run,
    };
    let verb = if dry_run { "would write" } else { "wrote" };
    here.conclude(
        &format!("{verb} {} to {}", point.id, summary.path),
        &summary,
    )
}
