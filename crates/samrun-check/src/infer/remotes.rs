//! Values for remotes, URLs and refspecs. Every URL leads to the sample's own remote.

use super::values::Values;
use super::{names, paths};
use crate::grammar::Kind;
use crate::sample::{self, Need};

impl Values {
    /// `None` for a kind that is no concern of this module.
    pub(super) fn sample_remote(&mut self, kind: Kind, name: &str) -> Option<String> {
        let is_url = names::kind(name) == Some(Kind::Url) || name.contains("://");
        let sample = match kind {
            Kind::Url | Kind::Repository if name.contains("bundle") => "sample.bundle",
            Kind::Url => sample::URL,
            Kind::Repository if is_url => sample::URL,
            Kind::Repository | Kind::Remote => "origin",
            Kind::NewRemote => "new-remote",
            Kind::RemoteRef | Kind::Pushspec | Kind::Fetchspec
                if names::kind(name) == Some(Kind::Tag) =>
            {
                sample::TAG
            }
            Kind::RemoteRef | Kind::Pushspec | Kind::Fetchspec | Kind::Published => {
                self.next(Kind::Branch, &sample::BRANCHES)
            }
            _ => return None,
        };
        Some(sample.to_owned())
    }

    /// `None` for a kind that is no concern of this module.
    pub(super) fn remote(&mut self, kind: Kind, text: &str) -> Option<String> {
        Some(match kind {
            Kind::Repository if !text.contains(['/', ':', '.']) => self.value(Kind::Remote, text),
            Kind::Repository | Kind::Url => self.url(text),
            Kind::Remote | Kind::NewRemote => {
                let name = self.fill(text);
                let need = if kind == Kind::Remote {
                    Need::Remote
                } else {
                    Need::NoRemote
                };
                if name != "origin" || kind == Kind::NewRemote {
                    self.need(need(name.clone()));
                }
                name
            }
            Kind::RemoteRef => self.remote_ref(text),
            Kind::Pushspec => self.pushspec(text),
            Kind::Fetchspec => self.fetchspec(text),
            Kind::Published => match text.split_once(':') {
                Some((local, remote)) => {
                    format!(
                        "{}:{}",
                        self.value(Kind::Branch, local),
                        self.remote_ref(remote)
                    )
                }
                None => {
                    let branch = self.value(Kind::Branch, text);
                    self.remote_ref(&branch)
                }
            },
            _ => return None,
        })
    }

    fn url(&mut self, text: &str) -> String {
        let url = self.fill(text);
        if names::is_url(&url) {
            self.need(Need::Url(url.clone()));
            return url;
        }
        if let Some(kind) = paths::bundle_kind(&url) {
            return self.path(kind, &url);
        }

        let path = self.inside(&url);
        if path != "." && path != sample::ORIGIN {
            self.need(Need::Clone {
                path: path.trim_start_matches("./").to_owned(),
                bare: true,
            });
        }
        path
    }

    fn remote_ref(&mut self, text: &str) -> String {
        let name = self.fill(text);
        let is_there = ["main", "HEAD", sample::TAG].contains(&name.as_str())
            || sample::BRANCHES.contains(&name.as_str());
        if !is_there && names::is_revision_name(&name) {
            let folder = if name.starts_with("refs/") {
                ""
            } else if name.starts_with("pull/") || name.starts_with("merge-requests/") {
                "refs/"
            } else if names::is_version(&name) {
                "refs/tags/"
            } else {
                "refs/heads/"
            };
            self.need(Need::RemoteRef(format!("{folder}{name}")));
        }
        name
    }

    fn pushspec(&mut self, text: &str) -> String {
        let (force, text) = text.split_at(usize::from(text.starts_with('+')));
        let spec = match text.split_once(':') {
            Some(("", remote)) => format!(":{}", self.value(Kind::RemoteRef, remote)),
            Some((local, remote)) => {
                format!("{}:{}", self.value(Kind::Branch, local), self.fill(remote))
            }
            None => self.value(Kind::Branch, text),
        };
        format!("{force}{spec}")
    }

    fn fetchspec(&mut self, text: &str) -> String {
        let (force, text) = text.split_at(usize::from(text.starts_with('+')));
        let spec = match text.split_once(':') {
            Some((remote, local)) => {
                let remote = self.value(Kind::RemoteRef, remote);
                let local = self.fill(local);
                self.need(if local == "main" {
                    Need::OffMain
                } else {
                    Need::NoBranch(local.clone())
                });
                format!("{remote}:{local}")
            }
            None => self.value(Kind::RemoteRef, text),
        };
        format!("{force}{spec}")
    }
}
