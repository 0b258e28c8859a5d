import DirectHTTPCore

extension WebSocketLink {
    package var peerStatus: CloseStatus? { mailbox.peerStatus }

    /// A task that is cancelled here has sent nothing of its message.
    package func awaitRoom() async throws(DirectError) {
        while !Task.isCancelled, mailbox.sendersMustWait { try? await mailbox.waitAmongSenders() }
        guard !Task.isCancelled else { throw .cancelled.during(.body) }
    }

    package func send(_ opcode: FrameHeader.Opcode, _ message: UnsafeRawBufferPointer) throws(DirectError) {
        // Under one lock, since compressed messages must leave in the order in which they were deflated.
        let isFirst = try writer.withLock { writer throws(DirectError) in
            try mailbox.post(writer.frames(opcode, message))
        }
        if isFirst { loop.run(self, mayRunInline: true) }
    }

    /// A text or a binary message, or nil after the server's Close frame.
    package func receive() async throws(DirectError) -> MessageParser.Event? {
        while true {
            guard !Task.isCancelled else { throw .cancelled.during(.body) }
            switch try mailbox.take() {
            case .end:
                return nil
            case .message(let message, let resumesParsing):
                if resumesParsing { loop.submit { [self] in resumeParsing() } }
                return message
            case .nothingYet:
                let reason = await withTaskCancellationHandler {
                    await withUnsafeContinuation { mailbox.wakeOnEvent($0) }
                } onCancel: {
                    mailbox.wakeReader()
                }
                guard loop.wokenReaders.note(reason) else {
                    throw DirectError(.bodyUnavailable, "another task is receiving from the WebSocket", phase: .body)
                }
            }
        }
    }

    package func beginClosing(with status: CloseStatus) {
        guard (try? mailbox.post(MessageWriter.controlFrame(.close, status.payload), closes: true)) != nil else {
            return
        }
        loop.submit { [self] in beginClosing() }
    }

    /// Cancelling drops the connection.
    package func awaitClose() async throws(DirectError) {
        do { try await closed.value } catch {
            let error = error as? DirectError ?? .cancelled
            loop.submit { [self] in abort(error) }
            throw error
        }
    }
}
