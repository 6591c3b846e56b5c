//! The kinds of thing that a word of a git command can name.

use crate::sample::Content;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Kind {
    /// A revision or a file, as the word's name or shape suggests.
    Any,
    /// The same, but a revision is most likely a branch.
    BranchOrFile,

    /// An ancestor of HEAD.
    Commit,
    /// A commit that is newer than any `Commit`.
    Tip,
    /// A commit that HEAD does not have, and that applies to it.
    Pick,
    MergeCommit,
    /// A commit with a note.
    Annotated,
    /// A commit with a replacement.
    Replaced,
    Stash,
    /// A commit made by `git stash create`.
    StashCommit,
    Tree,
    Blob,
    Branch,
    MergedBranch,
    NewBranch,
    Tag,
    NewTag,
    /// A ref by its full name.
    Ref,
    NewRef,
    SymbolicRef,
    /// A remote-tracking branch.
    Upstream,

    Remote,
    NewRemote,
    /// A URL or the path of a repository.
    Url,
    /// A remote or a `Url`.
    Repository,
    /// A branch or a tag, as the remote names it.
    RemoteRef,
    Pushspec,
    Fetchspec,
    /// A branch that the remote has too, as `LOCAL[:REMOTE]`.
    Published,

    /// A tracked file with changes.
    File,
    Untracked,
    Conflicted,
    Folder,
    NewPath,
    /// A file with content of one type.
    Input(Content),
    /// The work tree of another repository.
    Clone,
    GitDir,
    Worktree,
    LockedWorktree,
    /// A worktree with an untracked file.
    ChangedWorktree,
    Submodule,

    Key,
    /// A configuration key that has a value.
    SetKey,
    Section,
    Value,
    /// `KEY=VALUE`.
    Setting,
    /// A command that git runs.
    Script,
    /// A diff or merge tool.
    Tool,

    Text,
    Number,
    Date,
    Author,
    /// The range of `-L`.
    Lines,
    /// One of a fixed set of words, such as this.
    Sample(&'static str),
}

impl Kind {
    /// # Panics
    ///
    /// On a mistake in the grammar's tables.
    pub fn named(name: &'static str) -> Self {
        if let Some(sample) = name.strip_prefix('=') {
            return Self::Sample(sample);
        }

        match name {
            "any" => Self::Any,
            "branch-or-file" => Self::BranchOrFile,
            "commit" => Self::Commit,
            "tip" => Self::Tip,
            "pick" => Self::Pick,
            "merge-commit" => Self::MergeCommit,
            "annotated" => Self::Annotated,
            "replaced" => Self::Replaced,
            "stash" => Self::Stash,
            "stash-commit" => Self::StashCommit,
            "tree" => Self::Tree,
            "blob" => Self::Blob,
            "branch" => Self::Branch,
            "merged-branch" => Self::MergedBranch,
            "new-branch" => Self::NewBranch,
            "tag" => Self::Tag,
            "new-tag" => Self::NewTag,
            "ref" => Self::Ref,
            "new-ref" => Self::NewRef,
            "symbolic-ref" => Self::SymbolicRef,
            "upstream" => Self::Upstream,
            "remote" => Self::Remote,
            "new-remote" => Self::NewRemote,
            "url" => Self::Url,
            "repository" => Self::Repository,
            "remote-ref" => Self::RemoteRef,
            "pushspec" => Self::Pushspec,
            "fetchspec" => Self::Fetchspec,
            "published" => Self::Published,
            "file" => Self::File,
            "untracked" => Self::Untracked,
            "conflicted" => Self::Conflicted,
            "folder" => Self::Folder,
            "new-path" => Self::NewPath,
            "clone" => Self::Clone,
            "git-dir" => Self::GitDir,
            "worktree" => Self::Worktree,
            "locked-worktree" => Self::LockedWorktree,
            "changed-worktree" => Self::ChangedWorktree,
            "submodule" => Self::Submodule,
            "key" => Self::Key,
            "set-key" => Self::SetKey,
            "section" => Self::Section,
            "value" => Self::Value,
            "setting" => Self::Setting,
            "script" => Self::Script,
            "tool" => Self::Tool,
            "text" => Self::Text,
            "number" => Self::Number,
            "date" => Self::Date,
            "author" => Self::Author,
            "lines" => Self::Lines,
            content => Self::Input(Content::named(content)),
        }
    }

    pub fn is_path(self) -> bool {
        matches!(
            self,
            Self::File
                | Self::Untracked
                | Self::Conflicted
                | Self::Folder
                | Self::NewPath
                | Self::Input(_)
                | Self::Clone
                | Self::GitDir
                | Self::Worktree
                | Self::LockedWorktree
                | Self::ChangedWorktree
                | Self::Submodule
        )
    }

    /// Whether git only stores or matches the word, so that a path in it leads nowhere.
    pub fn is_inert(self) -> bool {
        matches!(
            self,
            Self::Text | Self::Value | Self::Lines | Self::Date | Self::Author
        )
    }
}
