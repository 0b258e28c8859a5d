import DirectHTTP

enum QUICServer: CaseIterable {
    case nginx, caddy, aioquic

    /// Serves its folder under `/files/`. `extra` is aioquic's quirk, or configuration for nginx, whose folder has
    /// `root.pem` and perhaps `staple.der`.
    func start(certificate: TestCertificate = .server, staple: [UInt8] = [], extra: String = "", quic: Bool = true)
        async throws -> Daemon
    {
        let program = self == .aioquic ? Program.python : Program(self == .nginx ? "nginx-quic" : "caddy")
        return try await Daemon(program) { scratch, port in
            let pem = try scratch.write("site.pem", ([certificate] + certificate.intermediates).map(\.pem).joined())
            let key = try scratch.write("site.key", certificate.keyPEM)
            try scratch.write("root.pem", TestCertificate.root.pem)
            switch self {
            case .aioquic:
                return [fixturePath("quic_server.py"), "\(port)", scratch.path, extra]
            case .caddy:
                let file = """
                    {
                        admin off
                        persist_config off
                        skip_install_trust
                        auto_https disable_redirects
                        storage file_system \(scratch["storage"])
                    }
                    https://:\(port) {
                        bind 127.0.0.1
                        tls \(pem) \(key)
                        respond /echo {http.request.body}
                        handle_path /files/* {
                            root \(scratch.path)
                            file_server
                        }
                    }
                    """
                return ["run", "--config", try scratch.write("Caddyfile", file)]
            case .nginx:
                let stapling =
                    staple.isEmpty
                    ? "" : "ssl_stapling on; ssl_stapling_file \(try scratch.write("staple.der", staple));"
                return try Daemon.nginxArguments(
                    in: scratch,
                    http: """
                        access_log \(scratch["requests"]); gzip on; gzip_types application/json; types { application/json json; }
                        server {
                            \(quic ? "listen 127.0.0.1:\(port) quic; quic_gso on;" : "")
                            listen 127.0.0.1:\(port) ssl; http2 on;
                            ssl_certificate \(pem); ssl_certificate_key \(key); \(stapling)
                            location = /name { return 200 "$server_protocol $ssl_client_s_dn$cookie_a"; }
                            location = /moved { add_header Set-Cookie a=crumb; return 302 /name; }
                            location /files/ { alias \(scratch.path)/; dav_methods PUT; expires 1h; }
                            \(extra)
                        }
                        """)
            }
        }
    }
}

extension Daemon {
    func request(_ path: String, using protocols: ProtocolPreference, at port: UInt16? = nil) throws -> DirectRequest {
        try DirectRequest(url: url(path)).with {
            $0.options.endpoints = [Endpoint(address: .loopback, port: port ?? self.port)]
            $0.options.protocols = protocols
        }
    }
}
