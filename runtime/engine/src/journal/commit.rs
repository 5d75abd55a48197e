//! All that one step of a run writes, in one transaction, and what it learns in return.

use flow_driver::{Approval, Verdict};
use flow_ir::FileRef;
use flow_machine::Spend;
use flow_protocol::ErrorType;
use rusqlite::{Connection, OptionalExtension};

use super::entries::NewEntry;
use super::lease::Owner;
use super::runs::{self, Status};
use super::{Blob, Fault, Stored, approvals, earlier, execute};
use crate::unix_ms;

#[derive(Default)]
pub(crate) struct Commit {
    pub entries: Vec<NewEntry>,
    /// Answers that came just as their commands were cancelled. They are paid for, so a resume can use them.
    pub late: Vec<NewEntry>,
    pub files: Vec<FileRef>,
    pub asked: Vec<Approval>,
    pub verdicts: Vec<(String, Verdict)>,
    pub withdrawn: Vec<String>,
    /// Someone has left news for this run.
    pub nudged: bool,
    pub leave: Option<Leave>,
}

/// The owner is done with the run.
pub(crate) struct Leave {
    pub status: Status,
    pub result: Option<Blob>,
    pub spend: Spend,
    /// It stays the owner all the same, and takes the run up again when its wait is over.
    pub kept: bool,
}

/// What a run learns from its commit.
#[derive(Default)]
pub(crate) struct Receipt {
    pub cancelled: bool,
    /// As they now stand. Some may be known already.
    pub approvals: Vec<Approval>,
    /// The run has no owner now.
    pub left: bool,
}

impl Commit {
    pub fn is_empty(&self) -> bool {
        let no_approvals = self.asked.is_empty() && self.verdicts.is_empty() && self.withdrawn.is_empty();
        no_approvals && self.entries.is_empty() && self.late.is_empty() && !self.nudged && self.leave.is_none()
    }

    pub fn write(&self, db: &Connection, owner: &Owner, run: i64) -> Stored<Receipt> {
        let (cancelled, nudged): (bool, bool) = db
            .prepare_cached("SELECT status = 'cancelled', nudged FROM runs WHERE num = ? AND owner = ?")?
            .query_row((run, &owner.id), |row| row.try_into())
            .optional()?
            .ok_or_else(|| Fault::refuse(ErrorType::Conflict, "another process has taken over this run".to_owned()))?;
        self.entries.iter().try_for_each(|entry| entry.append(db, run))?;
        self.late.iter().try_for_each(|entry| entry.keep_for_reuse(db, run))?;
        runs::hold_files(db, run, &self.files)?;
        if cancelled {
            return Ok(Receipt { cancelled, ..Receipt::default() });
        }

        let mut approvals = Vec::new();
        self.withdrawn.iter().try_for_each(|id| approvals::withdraw(db, run, id))?;
        for approval in &self.asked {
            approvals.extend(approvals::ask(db, run, approval)?);
        }
        for (id, verdict) in &self.verdicts {
            approvals.extend(approvals::settle(db, run, id, Some(verdict))?);
        }
        if nudged {
            execute(db, "UPDATE runs SET nudged = 0 WHERE num = ?", [run])?;
            approvals.extend(approvals::take_unread(db, run)?);
        }

        let has_verdicts = approvals.iter().any(|approval| approval.verdict.is_some());
        let leave = self.leave.as_ref().filter(|leave| leave.status.has_ended() || !has_verdicts);
        leave.map(|leave| leave.write(db, run)).transpose()?;
        Ok(Receipt { cancelled, approvals, left: leave.is_some() })
    }
}

impl Leave {
    fn write(&self, db: &Connection, run: i64) -> Stored<()> {
        let result = self.result.as_ref().map(|result| result.store(db)).transpose()?;
        let spend = earlier::all(db, run)?.iter().fold(self.spend, |spend, call| spend + call.spend);
        let tokens = i64::try_from(spend.usage.total()).unwrap_or(i64::MAX);
        db.prepare_cached(
            "UPDATE runs SET status = ?, owner = iif(?, owner, NULL), updated = ?, result = ?, tokens = ?, cost_usd = ?,
             crashes = 0 WHERE num = ?",
        )?
        .execute((self.status.name(), self.kept, unix_ms(), result, tokens, spend.cost_usd, run))?;
        if self.status.has_ended() {
            approvals::withdraw_all(db, run)?;
        }
        if self.status == Status::Succeeded {
            execute(db, "DELETE FROM seeds WHERE run = ?", [run])?;
        }
        Ok(())
    }
}
