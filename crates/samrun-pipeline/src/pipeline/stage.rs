//! What each SAM stage needs, and what it must leave behind.

use samrun_core::scenario::Stage;
use samrun_core::text::DOCUMENT_LIMIT;
use samrun_sam::stage::{
    ARTIFACT_DIRS, ArtifactKind, Token, Verdict, missing_prerequisites, token, verdict,
};
use samrun_sys::durable::read_text;
use serde::{Deserialize, Serialize};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

/// An artifact, and what it says.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Artifact {
    /// From the repository's top.
    pub path: String,
    pub id: String,
    pub verdict: Option<Verdict>,
    /// The prerequisites that it marks `MISSING`.
    pub missing: Vec<String>,
}

impl Artifact {
    /// Why a person is needed, if the artifact says so.
    pub fn blocker(&self) -> Option<String> {
        match (self.missing.as_slice(), self.verdict) {
            ([], Some(Verdict::Blocked)) => Some(format!("{} says BLOCKED", self.path)),
            ([], _) => None,
            (missing, _) => Some(format!(
                "{} is BLOCKED by MISSING prerequisites: {}",
                self.path,
                missing.join(", ")
            )),
        }
    }
}

/// What a stage reads, and what it writes.
pub(super) fn kinds(stage: Stage) -> (Option<ArtifactKind>, ArtifactKind) {
    use ArtifactKind::*;
    match stage {
        Stage::S1 => (None, Discovery),
        Stage::S2 => (Some(Discovery), Plan),
        Stage::S3 => (Some(Plan), Plan),
        Stage::S4 => (Some(Plan), Task),
        Stage::S5 => (Some(Task), Execution),
        Stage::S6 => (Some(Execution), Review),
        Stage::S7 => (Some(Review), Verification),
    }
}

#[derive(PartialEq)]
struct OnDisk {
    kind: ArtifactKind,
    artifact: Artifact,
    /// A stage may rightly write the same text again, so the time of the change counts too.
    version: (blake3::Hash, i64, i64),
}

impl OnDisk {
    /// `None` for a file that is no artifact.
    fn read(top: &Path, file: &Path) -> Option<Self> {
        let text = read_text(file, DOCUMENT_LIMIT).ok()?;
        let facts = file.symlink_metadata().ok()?;
        let Token { kind, id } = token(&text)?;

        let missing = match kind {
            ArtifactKind::Plan => missing_prerequisites(&text),
            _ => Vec::new(),
        };
        let artifact = Artifact {
            path: file.strip_prefix(top).ok()?.to_str()?.to_owned(),
            id,
            verdict: verdict(kind, &text),
            missing,
        };

        let hash = blake3::hash(text.as_bytes());
        Some(Self {
            kind,
            artifact,
            version: (hash, facts.ctime(), facts.ctime_nsec()),
        })
    }
}

/// The artifacts on disk, by path.
#[derive(Default)]
pub(super) struct Artifacts(Vec<OnDisk>);

impl Artifacts {
    pub fn read(top: &Path) -> Self {
        let files = ARTIFACT_DIRS
            .iter()
            .flat_map(|dir| samrun_sys::tree::walk(&top.join(dir)))
            .flatten();
        let found = files
            .filter(|file| file.file_type().is_file())
            .filter_map(|file| OnDisk::read(top, file.path()));
        Self(found.collect())
    }

    pub fn of_kind(&self, kind: ArtifactKind) -> impl Iterator<Item = &Artifact> {
        self.0
            .iter()
            .filter(move |found| found.kind == kind)
            .map(|found| &found.artifact)
    }

    /// The artifact of this kind, for this task if there is one. One of the pipeline's `own`, the
    /// later the better, beats those of other work, of which the one that changed last is taken.
    pub fn input(&self, kind: ArtifactKind, id: Option<&str>, own: &[String]) -> Option<&Artifact> {
        let rank = |found: &&OnDisk| {
            (
                own.iter().rposition(|path| *path == found.artifact.path),
                found.version.1,
                found.version.2,
            )
        };
        self.fitting(kind, id)
            .max_by_key(rank)
            .map(|found| &found.artifact)
    }

    /// What a stage has to show: those written since `before`, and what is left of its `earlier` ones.
    pub fn written_since(
        &self,
        before: &Self,
        earlier: &[Artifact],
        kind: ArtifactKind,
        id: Option<&str>,
    ) -> Vec<Artifact> {
        let written = self.fitting(kind, id).filter(|found| {
            !before.0.contains(found)
                || earlier
                    .iter()
                    .any(|known| known.path == found.artifact.path)
        });
        written.map(|found| found.artifact.clone()).collect()
    }

    fn fitting(&self, kind: ArtifactKind, id: Option<&str>) -> impl Iterator<Item = &OnDisk> {
        self.0.iter().filter(move |found| {
            found.kind == kind && id.is_none_or(|id| found.artifact.id.eq_ignore_ascii_case(id))
        })
    }

    /// Whether a review may write this path: it is a review, or a note that is no artifact.
    pub fn is_for_reviewer(&self, earlier: &Self, path: &str) -> bool {
        let is_reviewed = |on_disk: &Self| {
            on_disk
                .0
                .iter()
                .any(|found| found.artifact.path == path && found.kind != ArtifactKind::Review)
        };
        !is_reviewed(self) && !is_reviewed(earlier)
    }
}

pub(super) fn is_in_artifact_dir(path: &str) -> bool {
    ARTIFACT_DIRS
        .iter()
        .any(|dir| Path::new(path).starts_with(dir))
}

/// The header that the stage's artifact must have.
pub(super) fn header(kind: ArtifactKind, id: Option<&str>) -> String {
    format!("ARTIFACT:{}({})", kind.token_name(), id.unwrap_or("ID"))
}

/// What is wrong with all that a stage wrote, if anything.
pub(super) fn fault(stage: Stage, id: Option<&str>, written: &[Artifact]) -> Option<String> {
    if written.is_empty() {
        let [first, second] = ARTIFACT_DIRS;
        return Some(format!(
            "{stage:?} wrote no artifact headed {} under {first}/ or {second}/",
            header(kinds(stage).1, id)
        ));
    }
    let verdicts = match stage {
        Stage::S2 => "Decision: APPROVED or BLOCKED",
        Stage::S6 => "Verdict: COMPLETE or NEEDS_WORK",
        Stage::S7 => "Status: CERTIFIED or NOT_CERTIFIED",
        Stage::S4 => {
            let twice = written.iter().enumerate().find(|(at, task)| {
                written[..*at]
                    .iter()
                    .any(|other| other.id.eq_ignore_ascii_case(&task.id))
            });
            return twice.map(|(_, task)| format!("two task artifacts have the id {}", task.id));
        }
        _ => return None,
    };
    let silent = written
        .iter()
        .find(|artifact| artifact.verdict.is_none() && artifact.missing.is_empty());
    silent.map(|artifact| {
        format!(
            "{} has no verdict: it must say one of the two in `{verdicts}`",
            artifact.path
        )
    })
}
