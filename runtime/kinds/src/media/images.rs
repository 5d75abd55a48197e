//! `imageGeneration`. Submitting a job, each wait and each poll are commands, so a resumed run asks after the same job.

use flow_ir::format_duration;
use flow_machine::Reservation;
use flow_protocol::{Drawing, Job, MediaOutput, MediaReply, MediaTask, Model};

use super::{call, misfit, outgoing, required};
use crate::args::ImageGeneration;
use crate::declared::*;
use crate::models::{describe_model, read_model, usage};

/// Each poll is journalled, so there is a floor to the time between two.
const LEAST_INTERVAL_MS: u64 = 10;

pub(crate) async fn image_generation(cx: &Cx, args: ImageGeneration<'_>) -> Res<results::ImageGeneration> {
    let whole = read_model(args.ai)?;
    let drawing = Drawing {
        prompt: required(cx, "prompt", args.prompt)?,
        negative_prompt: outgoing(cx, args.negative_prompt),
        size: args.size.map(str::to_owned),
        quality: args.quality.map(str::to_owned),
        style: outgoing(cx, args.style),
        format: args.format.map(|format| format.as_str().to_owned()),
        count: args.count as u32,
    };
    let (reply, job_id) = draw(cx, &args, &whole, &drawing).await?;
    let MediaOutput::Images { files, revised_prompt } = reply.output else { return Err(misfit()) };
    reply.warnings.iter().for_each(|warning| cx.warn(warning));
    if files.len() < drawing.count as usize && reply.warnings.is_empty() {
        cx.warn(&format!("{} images were asked for, and the model gave {}.", drawing.count, files.len()));
    }
    Ok(results::ImageGeneration {
        images: files.into_iter().map(Arc::new).collect(),
        job_id: job_id.map(Into::into),
        revised_prompt: revised_prompt.map(Into::into),
        model: describe_model(&whole, reply.answered_by, None, "image"),
        response_time_ms: reply.response_time_ms as i64,
        usage: usage(cx),
        cost_usd: cx.spend().cost_usd,
    })
}

/// Gives the images, and the id of their job. A call goes through the fallbacks by itself until one takes the work on.
/// If that one's job fails, the rest are tried from here.
async fn draw(
    cx: &Cx,
    args: &ImageGeneration<'_>,
    whole: &Model,
    drawing: &Drawing,
) -> Res<(MediaReply, Option<String>)> {
    let alone = |model: &Model| Model { fallback: Vec::new(), ..model.clone() };
    let candidates: Vec<Model> = whole.candidates().into_iter().map(alone).collect();
    let (started_ms, mut first, mut earlier) = (cx.clock().unix_ms, 0, String::new());
    loop {
        let after_earlier = |error: FlowError| FlowError { message: format!("{earlier}{error}"), ..error };
        let rest = Model { fallback: candidates[first + 1..].to_vec(), ..candidates[first].clone() };
        let reply = call(cx, &rest, MediaTask::Draw(drawing.clone())).await.map_err(after_earlier)?;
        let answered_by = first.saturating_add(reply.answered_by);
        let MediaOutput::Submitted(job) = &reply.output else {
            return Ok((MediaReply { answered_by, ..reply }, None));
        };
        let model = candidates.get(answered_by).ok_or_else(misfit)?;
        let reservation = cx.reserve(model, || MediaTask::Draw(drawing.clone()).likely_charge());
        let error = match wait_for(cx, args, model, job, reservation).await? {
            Ok(reply) => {
                let response_time_ms = cx.clock().unix_ms.saturating_sub(started_ms).max(0).unsigned_abs();
                return Ok((MediaReply { answered_by, response_time_ms, ..reply }, Some(job.id.clone())));
            }
            Err(error) => error,
        };
        let message = format!("{earlier}Model {}, job {}: {error}", model.name, job.id);
        first = answered_by + 1;
        if first == candidates.len() {
            return Err(FlowError { message, ..error }.of_ended_job(job));
        }
        earlier = message + "\n";
    }
}

/// The inner error is that of a job that is over. After the outer one it may still run, and be billed.
async fn wait_for(
    cx: &Cx,
    args: &ImageGeneration<'_>,
    model: &Model,
    job: &Job,
    reservation: Reservation<'_>,
) -> Res<Res<MediaReply>> {
    let interval_ms = args.poll_interval.max(LEAST_INTERVAL_MS);
    let max_wait_ms = args.max_wait.cast_signed();
    let deadline_ms = cx.clock().unix_ms.saturating_add(max_wait_ms);
    let left_ms = || deadline_ms.saturating_sub(cx.clock().unix_ms).max(0).unsigned_abs();
    // The last poll comes after the deadline, so a job that finished while the run was stopped is not thrown away.
    let trouble = loop {
        cx.sleep(interval_ms.min(left_ms())).await?;
        let trouble = match call(cx, model, MediaTask::Poll(job.clone())).await {
            Ok(MediaReply { output: MediaOutput::Running, .. }) => String::new(),
            Ok(reply) => {
                reservation.settle();
                return Ok(match reply.output {
                    MediaOutput::Failed(error) => Err(error),
                    _ => Ok(reply),
                });
            }
            // The job goes on whether or not it can be reached.
            Err(error) if error.error_type.retryable() => format!(" The last poll failed: {error}"),
            Err(error) => return Err(error),
        };
        if left_ms() == 0 {
            break trouble;
        }
    };
    let cancelled = call(cx, model, MediaTask::Cancel(job.clone())).await;
    let is_cancelled = cancelled.is_ok_and(|reply| reply.output == MediaOutput::Cancelled);
    if is_cancelled {
        reservation.settle();
    }
    let fate = if is_cancelled { "was cancelled" } else { "could not be cancelled" };
    let limit = format_duration(max_wait_ms);
    let message = format!("It did not finish within its `maxWait` of {limit}, and {fate}.{trouble}");
    Ok(Err(FlowError::new(ErrorType::RunTimeout, message)))
}
