//! How a snippet's simple commands are joined, for a caller that follows them without a shell.

use crate::shell::{self, Block, Node, Operator, Pipeline, Script};
use crate::snippet::one_line;
use crate::{SimpleCommand, Snippet};

/// A command, or several with what decides which of them run.
#[derive(Clone, Debug)]
pub enum Flow {
    Simple {
        /// Its index in [`Snippet::simple_commands`].
        index: usize,
        /// The text and the commands of each `$( )` in its words.
        substitutions: Vec<(String, Flow)>,
    },
    Sequence(Vec<Flow>),
    Subshell(Box<Flow>),
    Pipeline(Vec<Flow>),
    Not(Box<Flow>),
    /// The first, and each later one with whether `||` and not `&&` stands before it.
    AndOr(Box<Flow>, Vec<(bool, Flow)>),
    If {
        /// Each condition with its body.
        branches: Vec<(Flow, Flow)>,
        otherwise: Box<Flow>,
    },
    Case(Vec<Flow>),
    /// Its condition, if it has one, and then its body.
    Loop(Box<Flow>),
    Function(String, Box<Flow>),
}

impl Snippet {
    /// `commands` are its [`simple_commands`](Self::simple_commands).
    pub fn flow(&self, commands: &[SimpleCommand]) -> Flow {
        let flows = self.valid_scripts().into_iter().map(|script| {
            let builder = Builder {
                text: &self.script,
                blocks: &shell::usage(&self.script, &script).blocks,
                script: &script,
                commands,
            };
            builder.list(0)
        });
        Flow::Sequence(flows.collect())
    }
}

struct Builder<'a> {
    text: &'a str,
    script: &'a Script,
    blocks: &'a [Block],
    commands: &'a [SimpleCommand],
}

impl Builder<'_> {
    fn list(&self, list: usize) -> Flow {
        self.block(self.blocks.get(list).unwrap_or(&Block::new()))
    }

    fn block(&self, block: &Block) -> Flow {
        let lists = block.iter().map(|list| {
            let rest = list.pipelines[1..].iter();
            let rest = rest.map(|next| (next.operator == Some(Operator::Or), self.pipeline(next)));
            Flow::AndOr(Box::new(self.pipeline(&list.pipelines[0])), rest.collect())
        });
        Flow::Sequence(lists.collect())
    }

    fn pipeline(&self, pipeline: &Pipeline) -> Flow {
        let flow = match &pipeline.commands[..] {
            [only] => self.node(only),
            several => Flow::Pipeline(several.iter().map(|node| self.node(node)).collect()),
        };
        if pipeline.negated {
            Flow::Not(Box::new(flow))
        } else {
            flow
        }
    }

    fn node(&self, node: &Node) -> Flow {
        match node {
            Node::Simple(id) => self.simple(*id),
            Node::Function { header, body } => {
                let header = &self.text[self.script.item(*header).span.clone()];
                let name = header
                    .trim_start_matches("function ")
                    .trim_matches(['(', ')', ' ']);
                Flow::Function(name.to_owned(), Box::new(self.node(body)))
            }
            Node::If {
                branches,
                otherwise,
            } => Flow::If {
                branches: branches
                    .iter()
                    .map(|(condition, body)| (self.block(condition), self.block(body)))
                    .collect(),
                otherwise: Box::new(self.block(otherwise)),
            },
            Node::Case(arms) => Flow::Case(arms.iter().map(|arm| self.block(arm)).collect()),
            Node::Loop {
                condition, body, ..
            } => Flow::Loop(Box::new(Flow::Sequence(vec![
                self.block(condition),
                self.block(body),
            ]))),
            Node::Group(block) => self.block(block),
            Node::Subshell(block) => Flow::Subshell(Box::new(self.block(block))),
        }
    }

    fn simple(&self, id: shell::ItemId) -> Flow {
        let span = &self.script.item(id).span;
        let lists = &self.script.lists;

        let mut substitutions = Vec::new();
        for (number, list) in lists.iter().enumerate() {
            if list.owner == Some(id)
                && let (Some(first), Some(last)) = (list.items.first(), list.items.last())
            {
                let text = one_line(&self.text[first.span.start..last.span.end]);
                substitutions.push((text.trim().to_owned(), self.list(number)));
            }
        }

        Flow::Simple {
            index: self
                .commands
                .partition_point(|command| command.start < span.start),
            substitutions,
        }
    }
}
