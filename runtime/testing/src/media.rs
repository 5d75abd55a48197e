//! Mocked models that draw, listen and speak.

use flow_ir::{FileRef, Value};
use flow_protocol::{Answer, MediaOutput, MediaReply, MediaTask, Transcript, Usage};

use crate::Failure;

/// What `callsOf` shows as the prompt.
pub fn prompt(task: &MediaTask) -> String {
    match task {
        MediaTask::Draw(drawing) => drawing.prompt.clone(),
        MediaTask::Transcribe(transcription) => transcription.prompt.clone().unwrap_or_default(),
        MediaTask::Speak(speech) => speech.text.clone(),
        MediaTask::Poll(_) | MediaTask::Cancel(_) => String::new(),
    }
}

/// A mock gives its images at once, and never a job.
pub fn reply_to(task: &MediaTask, mock: &Value, text: String, usage: Usage) -> Result<Answer, Failure> {
    let mut files: Vec<FileRef> = Vec::new();
    mock.to_json_with(&mut |part| {
        files.extend(if let Value::File(file) = part { Some(FileRef::clone(file)) } else { None });
        None
    });
    let output = match (task, files.first().cloned()) {
        (MediaTask::Transcribe(_), _) => MediaOutput::Transcript(Transcript { text, ..Transcript::default() }),
        (_, None) => {
            return Err(Failure::new("The mock of a model that makes images or speech has no `files`.")
                .help("Give paths from the test's folder, as in `{ files: [\"cat.png\"] }`."));
        }
        (MediaTask::Speak(speech), Some(audio)) => {
            MediaOutput::Speech { audio, voice: speech.voice.clone().unwrap_or_default() }
        }
        _ => MediaOutput::Images { files, revised_prompt: Some(text).filter(|text| !text.is_empty()) },
    };
    Ok(Answer::Media(Box::new(MediaReply::new(output, task, usage))))
}
