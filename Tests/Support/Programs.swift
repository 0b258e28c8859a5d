import DirectHTTP
import Foundation
import Testing

/// A program that tests run. Tests that need a missing one are skipped, unless `REQUIRE_SERVERS` makes them fail.
struct Program: Sendable {
    struct Result: Sendable {
        let status: Int32
        let output: [UInt8]
        let errors: String

        var text: String { output.text }
    }

    /// On macOS the tests are a bundle, which a program of the toolchain loads.
    static let dhttp = Program(
        path: (isLinux ? Bundle.main.executableURL! : Bundle(for: Child.self).bundleURL).deletingLastPathComponent()
            .path + "/dhttp")

    /// Has the peers from PyPI, which `make test` installs.
    static let python = Program(path: URL(filePath: #filePath + "/../../../.build/peers/bin/python3").standardized.path)

    let path: String

    init(path: String) { self.path = path }

    init(_ name: String) {
        let folders = (ProcessInfo.processInfo.environment["PATH"] ?? "").components(separatedBy: ":") + ["/usr/sbin"]
        path = folders.map { "\($0)/\(name)" }.first(where: FileManager.default.isExecutableFile) ?? name
    }

    var isUsable: Bool {
        (path.hasPrefix("/") && access(path, X_OK) == 0)
            || ProcessInfo.processInfo.environment["REQUIRE_SERVERS"] != nil
    }

    /// The program sees only `environment`, so that the machine's proxies and roots play no part.
    func run(_ arguments: [String], input: [UInt8] = [], environment: [String: String] = [:]) async throws -> Result {
        try await onThread {
            let scratch = try Scratch()
            try scratch.write("in", input)
            let status = try start(arguments, environment: environment, in: scratch, input: scratch["in"]).wait()
            return Result(status: status, output: try scratch.read("out"), errors: try scratch.read("errors").text)
        }
    }

    /// Its output goes to `out` and `errors` in `scratch`.
    func start(
        _ arguments: [String], environment: [String: String] = [:], in scratch: Scratch, input: String = "/dev/null"
    ) throws -> Child {
        #if os(Linux)
            var (actions, attributes) = (posix_spawn_file_actions_t(), posix_spawnattr_t())
        #else
            var (actions, attributes): (posix_spawn_file_actions_t?, posix_spawnattr_t?) = (nil, nil)
        #endif
        var (signals, flags) = (sigset_t(), POSIX_SPAWN_SETSIGMASK)
        posix_spawn_file_actions_init(&actions)
        posix_spawn_file_actions_addopen(&actions, 0, input, O_RDONLY, 0)
        posix_spawn_file_actions_addopen(&actions, 1, scratch["out"], O_WRONLY | O_CREAT | O_APPEND, 0o600)
        posix_spawn_file_actions_addopen(&actions, 2, scratch["errors"], O_WRONLY | O_CREAT | O_APPEND, 0o600)
        // Foundation's sockets are inherited, and would take the few descriptors that some tests leave a program.
        #if os(Linux)
            for descriptor in 3..<Int32(256) { posix_spawn_file_actions_addclose(&actions, descriptor) }
        #else
            flags |= POSIX_SPAWN_CLOEXEC_DEFAULT
        #endif
        posix_spawnattr_init(&attributes)
        posix_spawnattr_setsigmask(&attributes, &signals)
        posix_spawnattr_setflags(&attributes, Int16(flags))
        let words = ([path] + arguments).map { strdup($0) } + [nil]
        var environment = environment
        if let kqueueModel { environment["LD_PRELOAD", default: ""] += ":" + kqueueModel }
        let variables =
            environment.merging(["PATH": "/usr/bin:/bin"]) { given, _ in given }.map { strdup("\($0)=\($1)") } + [nil]
        defer {
            posix_spawn_file_actions_destroy(&actions)
            for text in words + variables { free(text) }
        }
        var id: pid_t = 0
        guard posix_spawn(&id, path, &actions, &attributes, words, variables) == 0 else {
            throw GaveUp(what: "starting \(path)")
        }
        return Child(id: id)
    }
}

/// A running program, which is killed with this object.
final class Child: Sendable {
    let id: pid_t
    private let hasEnded = Latch()

    fileprivate init(id: pid_t) { self.id = id }

    deinit {
        guard !hasEnded.value else { return }
        kill(id, SIGKILL)
        _ = wait()
    }

    /// Blocks. A signal gives 128 and its number, as in a shell.
    func wait() -> Int32 {
        var status: Int32 = 0
        while waitpid(id, &status, 0) < 0, errno == EINTR {}
        hasEnded.open()
        return status & 0x7F == 0 ? status >> 8 & 0xFF : 128 + status & 0x7F
    }
}

extension Trait where Self == ConditionTrait {
    static func needs(_ names: String...) -> Self {
        .enabled(if: names.allSatisfy { Program($0).isUsable }, "needs \(names.joined(separator: " and "))")
    }

    static var needsECH: Self {
        .enabled(if: ECHPolicy.isAvailable && Program("ech-server").isUsable, "needs make test-full")
    }

    static var needsHTTP3: Self {
        .enabled(if: ProtocolPreference.isHTTP3Available && Program("nginx-quic").isUsable, "needs make test-full")
    }

    static var needsPython: Self { .enabled(if: Program.python.isUsable, "needs the peers from PyPI") }

    static var needsConformanceData: Self { .enabled(if: conformanceData != nil, "CONFORMANCE_DATA is not set") }
}

let conformanceData = ProcessInfo.processInfo.environment["CONFORMANCE_DATA"]

/// A real server on loopback that lives as long as this object.
final class Daemon: Sendable {
    let port: UInt16
    let scratch: Scratch
    let child: Child

    /// `prepare` writes its files and returns its arguments.
    convenience init(_ name: String, prepare: (Scratch, _ port: UInt16) throws -> [String]) async throws {
        try await self.init(Program(name), prepare: prepare)
    }

    init(_ program: Program, prepare: (Scratch, _ port: UInt16) throws -> [String]) async throws {
        let (scratch, port) = (try Scratch(), freePort())
        (self.scratch, self.port) = (scratch, port)
        // Without a home, caddy keeps its data in the working directory.
        child = try program.start(prepare(scratch, port), environment: ["HOME": scratch.path], in: scratch)
        // These servers announce nothing when they are ready, so the port is asked.
        let deadline = Date() + testTimeout
        while (try? TestSocket(connectedTo: Endpoint(address: .loopback, port: port))) == nil {
            guard Date() < deadline else {
                throw GaveUp(what: "on \(program.path): \(try scratch.read("errors").text)")
            }
            try await Task.sleep(for: .milliseconds(10))
        }
    }

    /// nginx with two names and two certificates on one address. `b.example.test` is the default.
    static func nginx(extra: String = "") async throws -> Daemon {
        try await Daemon("nginx") { scratch, port in
            try scratch.write("ca.pem", TestCertificate.root.pem)
            let servers = try ["b", "a"].map { site in
                let certificate = TestCertificate(names: ["\(site).example.test"])
                return """
                    server {
                        listen 127.0.0.1:\(port) ssl http2;
                        listen unix:\(scratch["tls.sock"]) ssl http2;
                        listen unix:\(scratch["plain.sock"]);
                        server_name \(site).example.test;
                        ssl_certificate \(try scratch.write("\(site).pem", certificate.pem));
                        ssl_certificate_key \(try scratch.write("\(site).key", certificate.keyPEM));
                        location = /name { return 200 "\(site) $server_protocol"; }
                        location = /moved { return 302 /files/text.json; }
                        location = /to-b { return 301 https://b.example.test:\(port)/name; }
                        location /files/ { alias \(scratch.path)/; dav_methods PUT; }
                        \(extra)
                    }
                    """
            }
            return try nginxArguments(in: scratch, http: "access_log off; gzip on; gzip_types *;" + servers.joined())
        }
    }

    static func nginxArguments(in scratch: Scratch, http: String) throws -> [String] {
        let temporaries = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map { "\($0)_temp_path \(scratch[$0]);" }
        let configuration = """
            daemon off; master_process off; pid \(scratch["pid"]); error_log stderr;
            events { worker_connections 1024; }
            http {
                client_max_body_size 0; ssl_protocols TLSv1.2 TLSv1.3;
                \(temporaries.joined())
                \(http)
            }
            """
        return ["-p", scratch.path, "-c", try scratch.write("nginx.conf", configuration)]
    }

    func url(_ path: String, site: String = "a") -> String { "https://\(site).example.test:\(port)\(path)" }

    func request(_ path: String, site: String = "a", over wire: Wire) throws -> DirectRequest {
        var request = try DirectRequest(url: url(path, site: site))
        request.options.addresses = [.loopback]
        request.options.protocols = wire == .http1 ? .http1Only : .automatic
        return request
    }
}
