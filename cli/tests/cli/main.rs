//! Runs the built command as a user would.

mod check;
mod compare;
mod damaged_logs;
mod doctor;
mod install;
mod ledgers;
mod messy_logs;
mod profiles;
mod report;
mod sandbox;
