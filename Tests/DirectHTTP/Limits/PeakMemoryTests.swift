import DirectHTTP
import Foundation
import Testing

/// What a hostile server can make a whole process hold. Figures are MiB of resident memory.
@Suite(.takesTurns, .measuresMemory) struct PeakMemoryTests {
    static let codings = ContentCoding.allCases.map(\.rawValue)

    @Test(arguments: Flood.allCases) func aFloodStaysUnder64MiB(flood: Flood) async throws {
        let server = try TestServer(flood.wire) { peer in
            // The client's last frames must not turn our close into a reset, which would discard what it has not read.
            defer { while !peer.socket.receive().isEmpty {} }
            try? flood.send(to: peer)
            peer.socket.shutDown(SHUT_WR)
        }
        let run = try await fetch(from: server)
        #expect(run.peak < 64)
        #expect(run.errors.contains(flood.complaint ?? "dhttp: ("))
    }

    @Test(arguments: codings) func aStreamedGigabyteOfZerosStaysUnder64MiB(coding: String) async throws {
        let answer = Answer(headers: ["Content-Encoding": coding], body: Zeros.gigabyte(in: coding))
        // dhttp's own count is of coded bytes, so its limit shows how many were decoded.
        let run = try await fetch(
            from: TestServer.answering(.http2) { _ in answer }, flags: ["--max-filesize", "\(1 << 30 - 1)"])
        #expect(run.peak < 64)
        #expect(run.errors.contains("larger than --max-filesize"))
    }

    /// `send` holds 64 MiB before it can know that the body is longer. Beyond that only the decoder's window is allowed,
    /// and no second copy while the array grows.
    @Test(arguments: [("identity", Wire.http1)] + (codings + ["identity"]).map { ($0, Wire.http2) })
    func aCollectedGigabyteOfZerosCostsLittleMoreThanTheLimit(coding: String, wire: Wire) async {
        await #expect(processExitsWith: .success) { [coding = coding as String, wire = wire.rawValue as String] in
            Caps.applyToThisProcess()
            let isCoded = coding != "identity"
            let piece = isCoded ? Zeros.gigabyte(in: coding) : [UInt8](repeating: 0, count: 100_000)
            let server = try TestServer(Wire(rawValue: wire)!, tls: nil) { peer in
                try peer.send(Answer(), to: peer.readRequest())
                let request = try peer.readRequest()
                try peer.sendHead(200, ["Content-Encoding": coding], to: request)
                for _ in 0..<(isCoded ? 1 : (1 << 30) / piece.count) { try peer.sendPiece(piece, to: request) }
                peer.waitForClose()
            }
            let client = DirectClient.testing()
            _ = try await client.send(server.request())
            let before = try peakMemory()
            #expect(try await client.failure(of: server.request()).code == .bodyTooLarge)
            let window: Double = coding == "br" ? 16 : coding == "zstd" ? 8 : 0
            let growth = try peakMemory() - before
            #expect(growth < 64 + window + 10)
        }
    }

    /// Runs a capped `dhttp`. A second URL keeps it alive until its peak has been read.
    private func fetch(from server: TestServer, flags: [String] = []) async throws -> (peak: Double, errors: String) {
        let (scratch, process, peak) = (try Scratch(), Watched<pid_t>(0), Watched<Double?>(nil))
        let gauge = try TestServer.answering(tls: nil) { _ in
            try process.block { $0 != 0 }
            let reading = try peakMemory(of: process.value)
            peak.update { $0 = reading }
            return Answer()
        }
        let arguments = [
            "--compressed", "--cacert", try scratch.write("ca.pem", TestCertificate.root.pem), "--ip", "127.0.0.1",
            "-o", "/dev/null", server.url(), gauge.url(),
        ]
        let child = try Program(path: "/bin/sh").start(
            ["-c", Caps.shellCommands + #" && exec "$0" "$@""#, Program.dhttp.path] + flags + arguments, in: scratch)
        process.update { $0 = child.id }
        let status = try await onThread { child.wait() }
        withExtendedLifetime((server, gauge)) {}
        let errors = try scratch.read("errors").text
        return (try #require(peak.value, "dhttp ended with \(status): \(errors)"), errors)
    }
}
