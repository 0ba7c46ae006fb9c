//! Deletes leftovers. Each is saved first, with all that the cluster deletes along with it.

use super::writer::Writer;
use crate::model::SavedObject;
use crate::object::ObjectId;
use crate::plan::{self, Answer, ChangeSet, Deletion, ObjectResult, Unit};
use crate::reconcile::prepare::{
    Fault, deletion_failure, last_look, read, read_answer, resource_of,
};
use crate::report::Note;

/// How many objects are saved with one sync of the disk.
const BATCH: usize = 256;
/// How often an object is read and saved again because its status has changed meanwhile.
const MOST_ATTEMPTS: usize = 4;

pub(super) async fn delete(
    writer: &Writer,
    unit: &Unit,
    mut deletions: Vec<Deletion>,
) -> ChangeSet {
    let mut changes = ChangeSet::default();
    while !deletions.is_empty() {
        let batch: Vec<Deletion> = deletions.drain(..deletions.len().min(BATCH)).collect();
        let mut ready = Vec::new();
        let mut saved = Vec::new();
        for deletion in batch {
            match copies(writer, deletion.saved.clone(), &deletion.along).await {
                Ok(copies) => {
                    saved.extend(copies);
                    ready.push(deletion);
                }
                Err(fault) => changes.objects.push(failed(writer, &deletion, &fault)),
            }
        }
        if let Err(fault) = save(writer, unit, saved).await {
            changes.objects.extend(
                ready
                    .iter()
                    .map(|deletion| failed(writer, deletion, &fault)),
            );
            continue;
        }
        for (result, note) in writer
            .reader
            .lane
            .each(ready, |deletion| delete_saved(writer, unit, deletion))
            .await
        {
            changes.objects.push(result);
            changes.notes.extend(note.map(|message| Note {
                addon: unit.addon.to_string(),
                message,
            }));
        }
    }
    changes
}

/// The copy of an object, and those of what goes `along` with it.
pub(super) async fn copies(
    writer: &Writer,
    owner: SavedObject,
    along: &[ObjectId],
) -> Result<Vec<SavedObject>, Fault> {
    let mut copies = Vec::new();
    for id in along {
        if let Some(live) = read(&writer.reader, id).await? {
            copies.push(plan::saved_along(&owner, id, live));
        }
        writer.reader.lane.note_progress();
    }
    copies.push(owner);
    Ok(copies)
}

/// Also returns what to tell a person about all that went with the object.
async fn delete_saved(
    writer: &Writer,
    unit: &Unit,
    mut deletion: Deletion,
) -> (ObjectResult, Option<String>) {
    let mut attempts = 1;
    loop {
        let fault = match send(writer, &deletion).await {
            Ok(answer) => return (deletion.result(answer), deletion.note()),
            Err(fault) => fault,
        };
        let may_pass = matches!(&fault, Fault::Cluster(error) if error.is_conflict() || (error.is_passing() && !error.is_from_webhook()));
        if !may_pass || attempts == MOST_ATTEMPTS {
            return (failed(writer, &deletion, &fault), None);
        }
        attempts += 1;
        deletion = match last_look(&writer.reader, &unit.surroundings, deletion.dropped).await {
            Ok(deletion) => deletion,
            Err(result) => return (*result, None),
        };
        if let Err(fault) = save(writer, unit, vec![deletion.saved.clone()]).await {
            return (failed(writer, &deletion, &fault), None);
        }
    }
}

/// The unit's writes may have taken long, so the claim is confirmed again.
async fn save(writer: &Writer, unit: &Unit, objects: Vec<SavedObject>) -> Result<(), Fault> {
    writer.confirm_claim(unit.shared.as_ref()).await?;
    writer.save(&unit.addon, objects, None).await
}

/// Returns what is left of the object.
async fn send(writer: &Writer, deletion: &Deletion) -> Result<Answer, Fault> {
    let reader = &writer.reader;
    let id: &ObjectId = &deletion.dropped.leftover.id;
    let resource = resource_of(reader, id)?;
    reader
        .cluster
        .delete(&resource, id, &deletion.preconditions, deletion.propagation)
        .await?;
    if !deletion.lingers {
        return Ok(Answer::Absent);
    }
    read_answer(reader, id).await
}

fn failed(writer: &Writer, deletion: &Deletion, fault: &Fault) -> ObjectResult {
    let mut result = deletion.dropped.result();
    result.take_failure(deletion_failure(&writer.reader, &result.id, fault));
    result
}
