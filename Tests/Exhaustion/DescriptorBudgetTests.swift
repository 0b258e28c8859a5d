import DirectHTTP
import Foundation
import Testing

@testable import DirectHTTPTransport

/// Each client runs in a process of its own with 1,024 descriptors. Its server stays in this one.
@Suite(.takesTurns, .serialized) struct DescriptorBudgetTests {
    @Test(arguments: [(10_000, 1500), (20, 10_000)])
    func aCrawlLosesNoRequestAndLeavesTheHostItsShare(names: Int, width: Int) async throws {
        let server = try TestServer.answering(tls: nil)
        await #expect(processExitsWith: .success) {
            [remote = Remote(server) as Remote, names = names as Int, width = width as Int] in
            limitDescriptors(to: 1024)
            let clients = [DirectClient.testing(), DirectClient.testing()]
            try await inParallel(10_000, width: width) { number in
                let request = try remote.request(host: "n\(number % names).test")
                #expect(try await clients[number / 5000].send(request).text == "ok")
                if number % 500 == 499 { #expect(hostCanOpen(64)) }
            }
        }
        #expect(server.requests.count == 10_000)
    }

    @Test(arguments: [true, false]) func slowDownloadsToDiskLeaveTheHostItsShare(isCached: Bool) async throws {
        let begun = Watched(0)
        let server = try TestServer(tls: nil) { peer in
            while true {
                let request = try peer.readRequest()
                try peer.sendHead(200, ["Cache-Control": "max-age=60"], to: request)
                try peer.sendPiece("first".bytes, to: request)
                begun.update { $0 += 1 }
                try begun.block { $0 >= (isCached ? 300 : 60) }
                try peer.finish(request)
            }
        }
        await #expect(processExitsWith: .success) { [remote = Remote(server) as Remote, isCached = isCached as Bool] in
            limitDescriptors(to: 1024)
            let scratch = try Scratch()
            let client = try DirectClient.testing {
                $0.connections.maxPerOrigin = 1500
                $0.options.cache = isCached ? try .disk(directory: scratch["cache"]) : nil
            }
            try await inParallel(1500) { number in
                let request = try remote.request(path: "\(number)")
                // An error that is thrown would show only as the process's exit status.
                await #expect(throws: Never.self) {
                    if isCached {
                        let response = try await client.send(request)
                        #expect(response.text == "first")
                    } else {
                        try await client.download(request, to: scratch["\(number)"])
                    }
                }
                guard number % 100 == 0 else { return }
                #expect(
                    await withCheckedContinuation { done in
                        DispatchQueue.global().async { done.resume(returning: hostCanOpen(64)) }
                    })
            }
            await client.shutdown()
        }
        #expect(server.requests.count == 1500)
    }

    @Test func racesBetweenSilentAddressesLeaveTheHostItsShare() async throws {
        let holes = try (0..<3).map { _ in try BlackHole() }
        await #expect(processExitsWith: .success) { [endpoints = holes.map(\.endpoint.description) as [String]] in
            limitDescriptors(to: 1024)
            let client = try DirectClient.onManualClock {
                $0.options.endpoints = try endpoints.map { try Endpoint($0) }
            }
            let calls = (0..<400).map { number in
                Task { try await client.send(DirectRequest(url: "http://n\(number).test")) }
            }
            try await poll { await client.snapshot().pools.count { $0.openingConnections > 0 } == 400 }
            for _ in 0..<4 { await client.advance(by: .milliseconds(250)) }
            #expect(hostCanOpen(200))
            for call in calls { call.cancel() }
        }
        withExtendedLifetime(holes) {}
    }

    @Test func requestsShareWhatAGreedyHostHasLeft() async throws {
        let server = try TestServer.answering(tls: nil)
        await #expect(processExitsWith: .success) { [remote = Remote(server) as Remote] in
            limitDescriptors(to: 1024)
            for _ in 0..<900 { dup(STDIN_FILENO) }
            let client = DirectClient.testing()
            try await inParallel(500) { number in
                _ = try await client.send(remote.request(host: "n\(number).test")).validated()
            }
            #expect(hostCanOpen(64))
        }
        #expect(server.requests.count == 500)
    }

    @Test func aRequestGoesOnWhenTheHostFreesItsDescriptors() async throws {
        let server = try TestServer(tls: nil) { peer in
            let request = try peer.readRequest()
            try request.target == "/" ? peer.send(Answer(body: "ok"), to: request) : peer.sendHead(to: request)
            peer.waitForClose()
        }
        await #expect(processExitsWith: .success) { [remote = Remote(server) as Remote] in
            limitDescriptors(to: 256)
            let client = DirectClient.testing { $0.options.queueTimeout = .seconds(10) }
            let text = try await client.stream(remote.request(path: "open")) { _, _ in
                let taken = (0..<230).map { _ in dup(STDIN_FILENO) }
                async let response = client.send(remote.request())
                try await poll { DescriptorBudget.shared.waiterCount > 0 }
                for descriptor in taken { close(descriptor) }
                return try await response.text
            }
            #expect(text == "ok")
        }
    }

    @Test(.needsLoopbackAddresses) func manyAddressesOfOneNameAreServedBesideABusyConnection() async throws {
        let port = freePort()
        let servers = try (1...100).map { last in
            try TestServer(tls: nil, address: .loopback(last), port: port) { peer in
                let request = try peer.readRequest()
                try request.target == "/" ? peer.send(Answer(body: "ok"), to: request) : peer.sendHead(to: request)
                peer.waitForClose()
            }
        }
        await #expect(processExitsWith: .success) { [remote = Remote(servers[0]) as Remote] in
            limitDescriptors(to: 64)
            let client = DirectClient.testing()
            try await client.stream(remote.request(path: "open")) { _, _ in
                try await inParallel(99) { number in
                    _ = try await client.send(
                        remote.request().with { $0.options.addresses = [.loopback(UInt8(number + 2))] })
                }
            }
        }
        #expect(servers.allSatisfy { $0.connectionCount == 1 })
    }

    @Test func aNewOriginIsServedWhileOthersKeepEveryConnectionBusy() async throws {
        let server = try TestServer.answering(tls: nil)
        await #expect(processExitsWith: .success) { [remote = Remote(server) as Remote] in
            limitDescriptors(to: 64)
            let (client, served) = (DirectClient.testing(), Watched(0))
            let load = Task {
                try await inParallel(200) { _ in
                    while true {
                        _ = try await client.send(remote.request())
                        served.update { $0 += 1 }
                    }
                }
            }
            try await served.wait { $0 > 500 }
            #expect(try await client.send(remote.request(host: "new.test")).text == "ok")
            load.cancel()
        }
    }
}

private let probing = NSLock()

private func hostCanOpen(_ count: Int) -> Bool {
    probing.withLock {
        let opened = (0..<count).map { _ in dup(STDIN_FILENO) }
        for descriptor in opened { close(descriptor) }
        return !opened.contains(-1)
    }
}
