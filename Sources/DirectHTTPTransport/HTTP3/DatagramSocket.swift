#if HTTP3
    import CDirectQUIC
    import DirectHTTPCore
    import Glibc

    /// A connected UDP socket that moves many datagrams in one call where the kernel can.
    struct DatagramSocket {
        let socket: Socket
        private var sendsBatches = true

        init(to peer: Endpoint, options: ConnectionOptions, permit: DescriptorBudget.Permit) throws(DirectError) {
            socket = try .connecting(to: peer, kind: .datagram, options: options, keepAlive: nil, permit: permit)
            socket.set(UDP_GRO, at: SOL_UDP, to: 1)
            for buffer in [SO_RCVBUF, SO_SNDBUF] { socket.set(buffer, at: SOL_SOCKET, to: 4 << 20) }
            // RFC 9000, section 14: a datagram must not be fragmented.
            socket.set(IP_MTU_DISCOVER, at: SOL_IP, to: Int(IP_PMTUDISC_PROBE))
            if peer.address.family == .ipv6 {
                socket.set(IPV6_MTU_DISCOVER, at: SOL_IPV6, to: Int(IPV6_PMTUDISC_PROBE))
            }
        }

        /// Returns whether more may be waiting.
        func receive(into buffer: OutputBuffer, each deliver: (UnsafeRawBufferPointer) -> Void) throws(SystemError)
            -> Bool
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

        /// Sends `bytes` in datagrams of `segment` bytes. What the kernel has no room for is lost, as it could be further on.
        mutating func send(_ bytes: UnsafeRawBufferPointer, segment: Int) throws(SystemError) {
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
            var rest = bytes
            while !rest.isEmpty { _ = try socket.send(rest.take(segment)) }
        }
    }
#endif
