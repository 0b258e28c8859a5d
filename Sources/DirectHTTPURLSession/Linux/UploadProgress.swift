#if canImport(FoundationNetworking)
    import Synchronization

    /// Tells the delegate how much has been sent. A loop cannot wait for it, so reports merge while one is pending.
    final class UploadProgress: Sendable {
        private struct State {
            var pending: ClientEvent.Progress?
            var reported = 0
        }

        private let link: TaskLink
        private let state = Mutex(State())

        init(_ link: TaskLink) { self.link = link }

        func observe(_ event: ClientEvent) {
            guard event.kind == .uploadProgressed,
                state.withLock({ exchange(&$0.pending, with: event.progress) }) == nil
            else { return }
            link.postToDelegateQueue(report)
        }

        private func report() {
            let (progress, before) = state.withLock { state in
                let progress = state.pending.take()
                return (progress, exchange(&state.reported, with: progress?.completed ?? state.reported))
            }
            guard let progress else { return }
            // The count starts again when the body is sent again.
            let added = progress.completed > before ? progress.completed - before : progress.completed
            link.listener?.urlSession(
                link.session, task: link.task, didSendBodyData: Int64(added), totalBytesSent: Int64(progress.completed),
                totalBytesExpectedToSend: progress.total.map(Int64.init) ?? NSURLSessionTransferSizeUnknown)
        }
    }
#endif
