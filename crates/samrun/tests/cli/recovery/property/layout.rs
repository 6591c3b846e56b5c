//! The repositories that cases start from. Each is made once and then copied.

use super::super::state::copy_tree;
use super::ingredients::TEMPLATE;
use crate::common::{Sandbox, say_skipped};
use std::sync::OnceLock;

/// Each with the settings that choose it, and the sign that this git has obeyed them.
const FORMATS: [(&str, &str, &str); 4] = [
    (
        "ref files",
        "GIT_DEFAULT_REF_FORMAT=files GIT_DEFAULT_HASH=sha1",
        "true",
    ),
    (
        "reftable",
        "GIT_DEFAULT_REF_FORMAT=reftable GIT_DEFAULT_HASH=sha1",
        "test -d .git/reftable",
    ),
    (
        "SHA-256",
        "GIT_DEFAULT_REF_FORMAT=files GIT_DEFAULT_HASH=sha256",
        "grep -q sha256 .git/config",
    ),
    (
        "reftable and SHA-256",
        "GIT_DEFAULT_REF_FORMAT=reftable GIT_DEFAULT_HASH=sha256",
        "test -d .git/reftable && grep -q sha256 .git/config",
    ),
];

#[derive(Clone, Copy)]
pub struct Layout {
    format: usize,
    /// There is a linked worktree at `../other`.
    pub has_worktree: bool,
}

pub struct Templates {
    /// The formats that this git has.
    formats: Vec<usize>,
    made: [[OnceLock<Sandbox>; 2]; FORMATS.len()],
}

impl Layout {
    pub fn format(self) -> &'static str {
        FORMATS[self.format].0
    }
}

impl Templates {
    pub fn new() -> Self {
        let mut formats = Vec::new();
        for (format, (name, settings, sign)) in FORMATS.iter().enumerate() {
            let probe = format!("{settings} git init -q --template=; {sign}");
            if Sandbox::new().try_sh(&probe).status == 0 {
                formats.push(format);
            } else {
                say_skipped(format!("this git is too old for {name}"));
            }
        }
        Self {
            formats,
            made: Default::default(),
        }
    }

    /// Half of the cases have the first format, which takes the fewest git calls to read.
    pub fn pick(&self, random: &mut fastrand::Rng) -> Layout {
        let format = random.usize(..6).saturating_sub(2);
        Layout {
            format: if self.formats.contains(&format) {
                format
            } else {
                0
            },
            has_worktree: random.u8(..3) == 0,
        }
    }

    pub fn get(&self, layout: Layout) -> &Sandbox {
        self.made[layout.format][usize::from(layout.has_worktree)].get_or_init(|| {
            let template = Sandbox::new();
            template.sh(&format!("export {}; {TEMPLATE}", FORMATS[layout.format].1));
            if layout.has_worktree {
                template.sh("git worktree add -qb other ../other");
            }
            template
        })
    }

    pub fn copy(&self, layout: Layout) -> Sandbox {
        let template = self.get(layout);
        let sandbox = template.copy();
        if !layout.has_worktree {
            return sandbox;
        }

        // The two files that tie a worktree to its repository hold absolute paths.
        copy_tree(&template.outside("other"), &sandbox.outside("other"));
        let dot_git = sandbox.outside("other/.git");
        let admin = sandbox.dir.join(".git/worktrees/other");
        std::fs::write(&dot_git, format!("gitdir: {}\n", admin.display())).unwrap();
        std::fs::write(admin.join("gitdir"), format!("{}\n", dot_git.display())).unwrap();
        sandbox
    }
}
