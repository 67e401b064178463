//! Chrome's trace event format, which Perfetto reads.

use std::collections::BTreeMap;
use std::io::Write;

use calicore_profile::{Profile, Properties};

use super::gpu::{Stream, Work, streams};
use super::timeline::{Shape, Span, Thread, threads};

struct Writer {
    text: Vec<u8>,
    /// Added to the times of the current file.
    shift_ns: i64,
    pid: usize,
    tid: usize,
    overlaps: usize,
}

enum Track<'a> {
    Thread(&'a Thread<'a>),
    Stream(Stream, &'a [Work]),
}

impl Track<'_> {
    fn name(&self, number: usize) -> String {
        match self {
            Self::Thread(thread) if thread.is_main => "main thread".to_owned(),
            Self::Thread(_) => format!("thread {number}"),
            Self::Stream([_, device, stream], _) => {
                let part = |word, id: &Option<u32>| id.map(|id| format!("{word} {id}")).unwrap_or_default();
                format!("GPU{}{}", part("", device), part(" stream", stream))
            }
        }
    }
}

/// A process for each file and rank, with a track for each thread and each stream of a GPU. Files without a trace are
/// left out.
pub fn chrome(profiles: &[Profile]) -> Result<Vec<u8>, String> {
    let traces: Vec<_> = profiles.iter().map(|it| (it, threads(it), streams(it, start_ns(it)))).collect();
    let mut processes = BTreeMap::<_, Vec<Track<'_>>>::new();
    for (file, (_, threads, streams)) in traces.iter().enumerate() {
        threads.iter().for_each(|it| processes.entry((it.rank, file)).or_default().push(Track::Thread(it)));
        // Work that was launched before MPI started has the rank of the threads.
        let only_rank = threads
            .first()
            .and_then(|it| it.rank)
            .filter(|&rank| threads.iter().all(|it| it.rank == Some(rank)));
        for (&stream @ [rank, ..], work) in streams {
            processes.entry((rank.or(only_rank), file)).or_default().push(Track::Stream(stream, work));
        }
    }
    if processes.is_empty() {
        return Err("a timeline needs the time of every begin and end, and these files have none\n\
                    help: record with event-trace, or choose --format folded, pprof or html"
            .to_owned());
    }
    let earliest_ns = processes.keys().filter_map(|&(_, file)| start_ns(traces[file].0)).min().unwrap_or(0);
    let text = b"{\"displayTimeUnit\":\"ns\",\"traceEvents\":[".to_vec();
    let mut writer = Writer { text, shift_ns: 0, pid: 0, tid: 0, overlaps: 0 };
    for (&(rank, file), tracks) in &processes {
        let profile = traces[file].0;
        writer.shift_ns = start_ns(profile).map_or(0, |start_ns| start_ns - earliest_ns);
        writer.pid += 1;
        let process = rank.map_or_else(|| format!("process {}", writer.pid), |rank| format!("rank {rank}"));
        for (number, track) in tracks.iter().enumerate() {
            writer.tid += 1;
            if number == 0 {
                writer.label("process_name", &process);
            }
            writer.label("thread_name", &track.name(number));
            match track {
                Track::Thread(thread) => writer.thread(profile, thread),
                Track::Stream(_, work) => writer.stream(work),
            }
        }
    }
    writer.text.pop();
    writer.text.extend(b"\n]}\n");
    Ok(writer.text)
}

/// When the file's clock was 0, since 1970.
fn start_ns(profile: &Profile) -> Option<i64> {
    let number = |name| u32::try_from(profile.global(name)?.as_integer()?).ok().map(i64::from);
    Some(number("starttime.sec")? * 1_000_000_000 + number("starttime.nsec").unwrap_or(0))
}

fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

/// With all digits of the nanoseconds.
fn microseconds(nanoseconds: i64) -> String {
    format!("{}.{:03}", nanoseconds / 1000, nanoseconds % 1000)
}

impl Writer {
    fn event(&mut self, phase: char, name: &str, rest: &str) {
        let (name, pid, tid) = (quoted(name), self.pid, self.tid);
        _ = write!(self.text, "\n{{\"ph\":\"{phase}\",\"name\":{name},\"pid\":{pid},\"tid\":{tid},{rest}}},");
    }

    fn label(&mut self, kind: &str, name: &str) {
        self.event(
            'M',
            kind,
            &format!("\"cat\":\"__metadata\",\"ts\":0,\"args\":{{\"name\":{}}}", quoted(name)),
        );
    }

    fn thread(&mut self, profile: &Profile, thread: &Thread<'_>) {
        let mut ends = Vec::new();
        for span @ &Span { attribute, value, start_ns, end_ns, shape } in &thread.spans {
            let is_region =
                profile.find_attribute(attribute).is_some_and(|it| profile.attr(it).is(Properties::NESTED));
            let name = match (is_region, attribute.strip_prefix("iteration#")) {
                (true, _) => value.to_string(),
                (_, Some(name)) => format!("{name} iteration"),
                _ => attribute.to_owned(),
            };
            let (start, args) = (self.at(attribute, start_ns), arguments(span, is_region));
            match shape {
                Shape::Set if value.is_number() => self.event('C', &name, &format!("{start},{args}")),
                Shape::Set | Shape::Unbegun => self.event('i', &name, &format!("{start},\"s\":\"t\",{args}")),
                Shape::Closed | Shape::Open => {
                    self.slice(&mut ends, attribute, &name, [start_ns, end_ns], &args)
                }
            }
        }
    }

    fn stream(&mut self, all: &[Work]) {
        let mut ends = Vec::new();
        for Work { kind, name, region, bytes, start_ns, end_ns } in all {
            let region = (!region.is_empty()).then(|| format!("\"region\":{}", quoted(region)));
            let args: Vec<_> =
                region.into_iter().chain(bytes.map(|bytes| format!("\"bytes\":{bytes}"))).collect();
            self.slice(
                &mut ends,
                kind,
                name,
                [*start_ns, *end_ns],
                &format!("\"args\":{{{}}}", args.join(",")),
            );
        }
    }

    fn at(&self, category: &str, time_ns: i64) -> String {
        format!("\"cat\":{},\"ts\":{}", quoted(category), microseconds(time_ns + self.shift_ns))
    }

    /// `ends` are those of the track's slices around this one.
    fn slice(&mut self, ends: &mut Vec<i64>, category: &str, name: &str, times_ns: [i64; 2], args: &str) {
        let [start_ns, end_ns] = times_ns;
        let start = self.at(category, start_ns);
        while ends.pop_if(|outer_ns| *outer_ns <= start_ns).is_some() {}
        if ends.last().is_none_or(|&outer_ns| end_ns <= outer_ns) {
            ends.push(end_ns);
            self.event(
                'X',
                name,
                &format!("{start},\"dur\":{},{args}", microseconds((end_ns - start_ns).max(0))),
            );
        } else {
            // A track's slices must nest. An asynchronous pair gets a track of its own.
            self.overlaps += 1;
            let id = format!("\"id2\":{{\"local\":\"{:#x}\"}}", self.overlaps);
            self.event('b', name, &format!("{start},{id},{args}"));
            self.event('e', name, &format!("{},{id}", self.at(category, end_ns)));
        }
    }
}

fn arguments(span: &Span<'_>, is_region: bool) -> String {
    let value = match span.value {
        calicore_profile::Value::Double(number) => serde_json::Value::from(*number).to_string(),
        value if value.is_number() => value.to_string(),
        value => quoted(&value.to_string()),
    };
    let value = (!is_region || span.shape == Shape::Set).then(|| format!("\"value\":{value}"));
    let mark = match span.shape {
        Shape::Open => Some("\"open at the end\":true".to_owned()),
        Shape::Unbegun => Some("\"end without a begin\":true".to_owned()),
        Shape::Closed | Shape::Set => None,
    };
    format!("\"args\":{{{}}}", value.into_iter().chain(mark).collect::<Vec<_>>().join(","))
}
