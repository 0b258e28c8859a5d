#if HTTP3
    import CDirectSystem
    import DirectHTTPCore

    /// A connected UDP socket that moves many datagrams in one call where the kernel can.
    struct DatagramSocket {
        /// How many are read singly before other sockets have their turn.
        private static let singlesPerTurn = 32

        let socket: Socket
        private var sendsBatches = !Platform.isPortable

        init(to peer: Endpoint, options: ConnectionOptions, permit: DescriptorBudget.Permit) throws(DirectError) {
            socket = try .connecting(to: peer, kind: .datagram, options: options, keepAlive: nil, permit: permit)
            #if os(Linux)
                if !Platform.isPortable { socket.set(UDP_GRO, at: SOL_UDP, to: 1) }
            #endif
            for buffer in [SO_RCVBUF, SO_SNDBUF] { socket.set(buffer, at: SOL_SOCKET, to: 4 << 20) }
            // RFC 9000, section 14: a datagram must not be fragmented.
            direct_forbid_fragments(socket.descriptor, peer.address.family == .ipv6)
        }

        /// Returns whether more may be waiting.
        func receive(into buffer: OutputBuffer, each deliver: (UnsafeRawBufferPointer) -> Void) throws(SystemError)
            -> Bool
        {
            #if os(Linux)
                if !Platform.isPortable { return try receiveBatches(into: buffer, each: deliver) }
            #endif
            let space = buffer.space(64 << 10)
            for _ in 0..<Self.singlesPerTurn {
                guard let size = try socket.receive(into: space) else { return false }
                if size > 0 { deliver(UnsafeRawBufferPointer(rebasing: space[..<size])) }
            }
            return true
        }

        /// Sends `bytes` in datagrams of `segment` bytes. What the kernel has no room for is lost, as it could be further on.
        mutating func send(_ bytes: UnsafeRawBufferPointer, segment: Int) throws(SystemError) {
            #if os(Linux)
                if sendsBatches, bytes.count > segment {
                    do {
                        _ = try nonBlockingCall {
                            direct_send_batch(socket.descriptor, bytes.baseAddress, bytes.count, UInt16(segment))
                        }
                        return
                    } catch {
                        guard error.number == EIO || error.number == EINVAL else { throw error }
                        sendsBatches = false
                    }
                }
            #endif
            var rest = bytes
            while !rest.isEmpty {
                // Darwin reports an interface's full queue, where Linux drops the datagram in silence.
                do { _ = try socket.send(rest.take(segment)) } catch { if error.number != ENOBUFS { throw error } }
            }
        }

        #if os(Linux)
            private func receiveBatches(into buffer: OutputBuffer, each deliver: (UnsafeRawBufferPointer) -> Void)
                throws(SystemError) -> Bool
            {
                let (most, size) = (Int(direct_batch_count), Int(direct_batch_size))
                let space = buffer.space(most * size)
                return try withUnsafeTemporaryAllocation(of: direct_batch.self, capacity: most) { batches in
                    Result { () throws(SystemError) in
                        let count =
                            try nonBlockingCall {
                                direct_receive_batches(socket.descriptor, space.baseAddress, batches.baseAddress)
                            } ?? 0
                        for index in 0..<count {
                            var bytes = UnsafeRawBufferPointer(
                                rebasing: space[(index * size)...].prefix(batches[index].size))
                            while !bytes.isEmpty { deliver(bytes.take(batches[index].segment)) }
                        }
                        return count == most
                    }
                }.get()
            }
        #endif
    }
#endif
