//! Calls to models that draw, listen and speak.

use std::sync::Arc;

use flow_ir::FileRef;
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use crate::{Charge, FlowError, Model, Usage};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct MediaCall {
    pub model: Arc<Model>,
    pub task: MediaTask,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum MediaTask {
    /// Gives images, or a job.
    Draw(Drawing),
    /// Gives images, or says that the job is still running or has failed.
    Poll(Job),
    Cancel(Job),
    Transcribe(Transcription),
    Speak(Speech),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Drawing {
    pub prompt: String,
    pub negative_prompt: Option<String>,
    pub size: Option<String>,
    pub quality: Option<String>,
    pub style: Option<String>,
    pub format: Option<String>,
    pub count: u32,
}

/// Work that a provider has taken on, and the URLs that it named for it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Job {
    pub id: String,
    pub status_url: String,
    pub result_url: String,
    pub cancel_url: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Transcription {
    pub audio: Audio,
    pub language: Option<String>,
    pub prompt: Option<String>,
    /// As `speechToText` names it.
    pub format: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Audio {
    File(FileRef),
    /// Bare, or as a `data:` URL.
    Base64(String),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Speech {
    pub text: String,
    pub voice: Option<String>,
    pub speed: f64,
    pub voice_settings: Option<Json>,
    pub format: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct MediaReply {
    pub output: MediaOutput,
    /// Zero where the provider counts no tokens.
    pub usage: Usage,
    /// What the model's `price` applies to: its tokens, or else the images, characters or seconds of audio.
    pub billed: Usage,
    pub answered_by: usize,
    pub response_time_ms: u64,
    /// See [`crate::Answer::charges`].
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub charges: Vec<Charge>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum MediaOutput {
    Images {
        files: Vec<FileRef>,
        revised_prompt: Option<String>,
    },
    Submitted(Job),
    Running,
    /// The job is over and has no images. A failure to ask after it is an error instead.
    Failed(FlowError),
    Cancelled,
    Transcript(Transcript),
    Speech {
        audio: FileRef,
        voice: String,
    },
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Transcript {
    pub text: String,
    pub language: Option<String>,
    /// In seconds, as are a segment's times.
    pub duration: Option<f64>,
    pub segments: Vec<Segment>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Segment {
    pub start: f64,
    pub end: f64,
    pub text: String,
}

/// The `details` of the error of a job that ended with no images.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct EndedJob {
    job_id: String,
}

impl FlowError {
    /// Marks the error, so that a resume submits a new job instead of polling this one.
    pub fn of_ended_job(self, job: &Job) -> FlowError {
        self.with_details(serde_json::json!(EndedJob { job_id: job.id.clone() }))
    }

    pub fn is_of_ended_job(&self) -> bool {
        self.details.as_deref().is_some_and(|details| details.is_object() && EndedJob::deserialize(details).is_ok())
    }
}

impl MediaReply {
    /// `tokens` are those that the provider counted, if it counts any.
    pub fn new(output: MediaOutput, task: &MediaTask, tokens: Usage) -> MediaReply {
        let (taken, made) = match (&output, task) {
            (MediaOutput::Images { files, .. }, _) => (0, files.len() as u64),
            (MediaOutput::Transcript(transcript), _) => (transcript.duration.unwrap_or_default().ceil() as u64, 0),
            (_, MediaTask::Speak(speech)) => (speech.text.chars().count() as u64, 0),
            _ => (0, 0),
        };
        let billed = if tokens.total() > 0 { tokens } else { Usage { prompt_tokens: taken, completion_tokens: made } };
        MediaReply {
            output,
            usage: tokens,
            billed,
            answered_by: 0,
            response_time_ms: 0,
            charges: Vec::new(),
            warnings: Vec::new(),
        }
    }
}
