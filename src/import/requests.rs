//! What an import asks of the engine.

use crate::control;
use crate::protocol::{Error, Operation, Progress, Reply, Request};
use crate::report::{Plan, Status};
use crate::settings::Settings;

pub(super) fn change(
    settings: &Settings,
    operation: Operation,
    write: bool,
    progress: &mut dyn FnMut(Progress),
) -> Result<Plan, Error> {
    match control::call(settings, Request::Change { operation, write }, progress)? {
        Reply::Plan(plan) => Ok(plan),
        _ => Err(Error::wrong_reply()),
    }
}

pub(super) fn status(settings: &Settings) -> Result<Status, Error> {
    match control::call(
        settings,
        Request::Status { addons: Vec::new() },
        &mut |_| {},
    )? {
        Reply::Status(Status {
            unreachable: Some(cause),
            ..
        }) => Err(Error::Unreachable(cause)),
        Reply::Status(status) => Ok(status),
        _ => Err(Error::wrong_reply()),
    }
}
