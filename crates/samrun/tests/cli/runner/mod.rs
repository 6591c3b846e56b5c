//! `run`, `list`, `prove`, `checkpoint`, `replay` and `report`.

mod checkpoint;
mod crashes;
mod evidence;
mod false_passes;
mod fixtures;
mod guides;
mod identity;
mod planted;
mod proof;
mod refusals;
mod replay;
mod reports;
mod runbooks;
mod same_as;
mod structure;
mod support;
mod units;
