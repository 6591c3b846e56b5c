//! Real failures as bundles: of `apply`, and of commands in the checkout.

mod apply;
mod checkout;
mod masks;
mod outcomes;
mod privacy;
mod scenarios;
mod support;
mod untrusted;
