//! The task that serves one client: when it reads, runs commands, waits and writes.

mod transfer;

use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use engine::{Connection, LeaseProof, Wait};
use keyspace::AofWatermark;
use tokio::time::{Sleep, sleep};

use super::backlog::Backlog;
use super::batch::{Seat, Transport};
use super::has_hung_up;
use super::input::Input;
use super::ring::CALL_SIZE;
use super::worker::WorkerState;

/// With this much output unsent, a client's commands wait until it reads. Its input is still
/// read, as many clients send a whole pipeline before they read any of it.
const PAUSE_AT: usize = 16 * 1024 * 1024;
/// Replies up to this size wait until the worker's other ready connections have had their turns.
/// Writes that come in a burst wake a client's threads less often. More is best sent while cached.
const DEFERRED_UP_TO: usize = CALL_SIZE;

/// A client's socket, with the task that serves it.
pub struct Socket<S> {
    /// It comes first, so that it is dropped before the socket.
    seat: Option<Seat>,
    socket: S,
    connection: Connection,
    state: Arc<WorkerState>,
    input: Input,
    backlog: Backlog,
    /// When a blocked command gives up.
    timeout: Option<Pin<Box<Sleep>>>,
    /// What the connection last asked for.
    wait: Wait,
    /// The connection has work that needs no more input.
    runnable: bool,
    /// It has just run all the commands that it had, and their replies are small.
    may_defer: bool,
    /// The worker's push writer sends its pushes until its next turn.
    has_push_writer: bool,
    /// What the client sent last did not fit a call of the batch.
    reads_much: bool,
    /// The socket may have input that the runtime will not tell of.
    has_unread: bool,
    input_ended: bool,
    /// The client is gone. What it sent is still run, as Redis would have run it.
    output_failed: bool,
}

impl<S: Transport> Socket<S> {
    pub fn new(socket: S, connection: Connection, state: Arc<WorkerState>) -> Self {
        let origin = &connection.handle().origin;
        let batch = state.batches.of_worker(origin.worker, connection.config());
        let batch = batch.filter(|_| !origin.is_tls);
        Self {
            seat: batch.map(Seat::new),
            socket,
            connection,
            state,
            input: Input::default(),
            backlog: Backlog::default(),
            timeout: None,
            wait: Wait::Input,
            runnable: false,
            may_defer: false,
            has_push_writer: false,
            reads_much: false,
            has_unread: false,
            input_ended: false,
            output_failed: false,
        }
    }

    pub async fn serve(mut self) {
        loop {
            match poll_fn(|context| self.poll_with_buffers(context)).await {
                Wait::Lock(conflict) => self.connection.resolve(conflict).await,
                Wait::Aof(watermark) => self.wait_for_aof(watermark).await,
                // Boxed, or every connection would have room for it.
                Wait::Lease(proof) => Box::pin(self.wait_for_lease(proof)).await,
                Wait::Close => break,
                // The last three are waited for while the socket is polled.
                Wait::Turn | Wait::Input | Wait::Blocked(_) | Wait::Signal(_) => {
                    tokio::task::yield_now().await
                }
            }
        }
        self.connection.let_go();
        poll_fn(|context| {
            self.send_backlog(context);
            let is_sent = self.backlog.is_empty() && self.flush(context).is_ready();
            let done = is_sent || self.connection.handle().is_killed();
            if done { Poll::Ready(()) } else { Poll::Pending }
        })
        .await;
        if self.connection.handle().link().is_some() {
            let (engine, handle) = (self.connection.engine(), self.connection.handle());
            let input = std::mem::take(&mut self.input).pending().to_vec();
            // Boxed, or every connection would have room for it.
            Box::pin(replication::serve(
                &self.state.services.replication,
                &mut self.socket,
                engine,
                handle,
                input,
            ))
            .await;
        }
        self.connection.close().await;
    }

    async fn wait_for_aof(&mut self, watermark: AofWatermark) {
        // The worker's other ready connections run first, so that one write to the file serves all.
        if self.may_defer {
            let mut has_waited = false;
            poll_fn(|context| match std::mem::replace(&mut has_waited, true) {
                true => Poll::Ready(()),
                false => let_others_run(context),
            })
            .await;
        }
        let committed = self.state.services.persistence.aof.commit(watermark.sequence).await;
        if let (Err(error), true) = (committed, watermark.wrote) {
            self.connection.reply().replace_each_with_error(&error);
        }
    }

    /// Replies that cannot be confirmed are not sent. An error would say that nothing was done.
    async fn wait_for_lease(&mut self, proof: LeaseProof) {
        let node_timeout = self.connection.config().cluster_node_timeout;
        if !self.state.services.replication.gate.pass(proof, node_timeout).await {
            self.connection.reply().clear();
            self.connection.handle().kill();
        }
    }

    /// What the replies so far depend on, and has not come about yet.
    #[inline(always)]
    fn unmet_wait(&mut self) -> Option<Wait> {
        let services = &self.state.services;
        std::iter::from_fn(|| self.connection.wait_before_sending()).find(|wait| match *wait {
            Wait::Aof(watermark) => watermark.sequence > services.persistence.aof.passed(),
            Wait::Lease(proof) => services.replication.gate.verdict(proof) != Some(true),
            _ => true,
        })
    }

    /// An idle connection holds no buffers: it borrows the worker's for each turn.
    fn poll_with_buffers(&mut self, context: &mut Context) -> Poll<Wait> {
        self.connection.prefetch();
        self.connection.handle().wake_on_signal(context.waker());
        if std::mem::take(&mut self.has_push_writer) {
            self.backlog.push(self.connection.handle().recall_pushes().into());
        }
        self.state.buffers.lend(self.input.buffer(), self.connection.reply().buffer());
        let wait = self.poll_turns(context);
        self.state.buffers.take_back(self.input.buffer(), self.connection.reply().buffer());
        if self.connection.is_subscribed() && wait.is_pending() && self.can_use_push_writer() {
            self.connection.handle().leave_pushes_to(&self.state.pushes);
            self.has_push_writer = true;
        }
        wait
    }

    /// Whether a push would go straight to the socket, as it is and with nothing before it.
    fn can_use_push_writer(&mut self) -> bool {
        self.wait == Wait::Input
            && !(self.runnable || self.output_failed || self.connection.handle().origin.is_tls)
            && !self.seat.as_ref().is_some_and(Seat::has_call)
            && self.backlog.is_empty()
            && self.connection.reply().is_empty()
    }

    /// Serves until there is something to await.
    #[inline(always)]
    fn poll_turns(&mut self, context: &mut Context) -> Poll<Wait> {
        let mut filled = false;
        self.finish_call();
        loop {
            self.send_backlog(context);
            _ = self.flush(context);
            if self.connection.handle().is_killed() {
                return Poll::Ready(Wait::Close);
            }
            // After a conflict the connection may hold stripes, and so goes straight on.
            if !matches!(self.wait, Wait::Lock(_)) {
                if let Some(wait) = self.unmet_wait() {
                    return Poll::Ready(wait);
                }
                if std::mem::take(&mut self.may_defer) {
                    self.add_write();
                    return let_others_run(context);
                }
                if !self.connection.reply().is_empty() {
                    self.send_replies(context);
                }
                if let wait @ (Wait::Turn | Wait::Close) = self.wait {
                    self.wait = Wait::Input;
                    return Poll::Ready(wait);
                }
                self.runnable |=
                    self.connection.handle().is_signalled() || self.has_timed_out(context);
                if !self.runnable || self.is_backlog_full() {
                    if self.input_ended {
                        let is_done = !self.runnable && !matches!(self.wait, Wait::Signal(_));
                        return if is_done { Poll::Ready(Wait::Close) } else { Poll::Pending };
                    }
                    // A client that fills every read would keep the worker for itself.
                    if filled {
                        return Poll::Ready(Wait::Turn);
                    }
                    filled = ready!(self.poll_read(context));
                    continue;
                }
            }
            if let Wait::Lock(conflict) = self.run() {
                return Poll::Ready(Wait::Lock(conflict));
            }
        }
    }

    /// A client whose class has a hard limit runs into that instead, as it does in Redis.
    #[inline]
    fn is_backlog_full(&self) -> bool {
        self.backlog.len() >= PAUSE_AT && self.connection.output_limit().hard == 0
    }

    #[inline]
    fn has_timed_out(&mut self, context: &mut Context) -> bool {
        self.timeout.as_mut().is_some_and(|timeout| timeout.as_mut().poll(context).is_ready())
    }

    #[inline(always)]
    fn run(&mut self) -> Wait {
        let handle = self.connection.handle();
        if handle.is_paused() && has_hung_up(handle.origin.descriptor) {
            self.connection.note_hang_up_during_pause();
        }
        let (used, wait) = self.input.run(&mut self.connection);
        self.connection.note_input(self.input.pending().len());
        self.runnable = matches!(wait, Wait::Turn | Wait::Lock(_));
        self.wait = wait;
        self.may_defer = used > 0
            && wait == Wait::Input
            && (1..=DEFERRED_UP_TO).contains(&self.connection.reply().len());
        self.timeout = match wait {
            Wait::Blocked(time) | Wait::Signal(time) => time.map(|time| Box::pin(sleep(time))),
            _ => None,
        };
        wait
    }
}

/// Goes to the back of the worker's queue. Unlike `yield_now`, it does not wait for the next look at the sockets.
#[inline]
fn let_others_run<T>(context: &mut Context) -> Poll<T> {
    context.waker().wake_by_ref();
    Poll::Pending
}
