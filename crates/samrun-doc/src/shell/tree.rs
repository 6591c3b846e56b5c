//! The structure of a valid script, as the grammar builds it.

use super::ItemId;
use crate::Span;

/// Commands that run one after another.
pub(crate) type Block = Vec<AndOr>;

/// Pipelines joined by `&&` and `||`.
#[derive(Debug)]
pub(crate) struct AndOr {
    /// Never empty.
    pub pipelines: Vec<Pipeline>,
    pub background: bool,
}

#[derive(Debug)]
pub(crate) struct Pipeline {
    /// The operator before it. The first of its list has none.
    pub operator: Option<Operator>,
    pub negated: bool,
    /// The next command reads `$?`.
    pub status_is_read: bool,
    /// Without the `!`.
    pub span: Span,
    /// Never empty.
    pub commands: Vec<Node>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Operator {
    And,
    Or,
}

#[derive(Debug)]
pub(crate) enum Node {
    Simple(ItemId),
    Function {
        header: ItemId,
        body: Box<Node>,
    },
    If {
        /// Each condition with its body.
        branches: Vec<(Block, Block)>,
        otherwise: Block,
    },
    Case(Vec<Block>),
    /// A `for` has an empty condition.
    Loop {
        condition: Block,
        body: Block,
        /// The offset just after `do`.
        body_start: usize,
    },
    Group(Block),
    Subshell(Block),
}
