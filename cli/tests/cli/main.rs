//! Runs the built command as a user would.

mod check;
mod compare;
mod doctor;
mod install;
mod ledgers;
mod messy_logs;
mod report;
mod sandbox;
