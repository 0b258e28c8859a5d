/// Says why a flag cannot be used.
enum UnknownFlag {
    static func complaint(aboutName typed: String, to command: Subcommand) -> Failure {
        let name = String(typed.prefix(64))
        let forms = [name, String(name.trimmingPrefix("no-")), "no-" + name]
        if let owner = Subcommand.all.first(where: { $0.flags.contains { $0.names.contains(name) } }) {
            return misplaced("--" + name, of: owner, in: command)
        }
        if curlNames.contains(where: forms.contains) { return lacking("--" + name) }
        let distances = command.flags.flatMap(\.names).map { (name: $0, distance: distance(from: name, to: $0)) }
        let nearest = distances.filter { $0.distance <= min(2, name.count / 3) }.min { $0.distance < $1.distance }
        return .usage("Unknown flag --\(name)." + (nearest.map { " Did you mean --\($0.name)?" } ?? ""))
    }

    static func complaint(aboutLetter letter: Character, to command: Subcommand) -> Failure {
        if let owner = Subcommand.all.first(where: { $0.flags.contains { $0.letter == letter } }) {
            return misplaced("-\(letter)", of: owner, in: command)
        }
        return curlLetters.contains(letter) ? lacking("-\(letter)") : .usage("Unknown flag -\(letter).")
    }

    private static func misplaced(_ flag: String, of owner: Subcommand, in command: Subcommand) -> Failure {
        .usage("\(flag) is a flag of \(owner.title), and means nothing to \(command.title).")
    }

    private static func lacking(_ flag: String) -> Failure {
        .usage("\(flag) is a flag of curl that dhttp does not have.")
    }

    /// Levenshtein's distance.
    private static func distance(from typed: String, to name: String) -> Int {
        var row = Array(0...name.count)
        for (index, character) in typed.enumerated() {
            var next = [index + 1]
            for (column, other) in name.enumerated() {
                next.append(min(row[column] + (character == other ? 0 : 1), row[column + 1] + 1, next[column] + 1))
            }
            row = next
        }
        return row[name.count]
    }

    private static let curlLetters = "0123BMPQajlpt"

    /// Those of curl 8.23 that dhttp lacks.
    private static let curlNames = """
        abstract-unix-socket alt-svc append aws-sigv4 ca-native ciphers compressed-ssh create-file-mode crlf curves
        delegation disable-eprt disable-epsv disallow-username-in-url dns-interface dns-ipv4-addr dns-ipv6-addr
        doh-cert-status doh-insecure dump-ca-embed egd-file engine expect100-timeout false-start form-escape
        ftp-account ftp-alternative-to-user ftp-create-dirs ftp-method ftp-pasv ftp-port ftp-pret ftp-skip-pasv-ip
        ftp-ssl-ccc ftp-ssl-ccc-mode ftp-ssl-control happy-eyeballs-timeout-ms haproxy-clientip haproxy-protocol
        hostpubmd5 hostpubsha256 hsts http0.9 http1.0 ignore-content-length ip-tos ipfs-gateway
        junk-session-cookies keepalive-cnt knownhosts krb libcurl list-only local-port login-options mail-auth
        mail-from mail-rcpt mail-rcpt-allowfails manual metalink mptcp negotiate no-alpn no-clobber no-npn
        no-sessionid ntlm ntlm-wb out-null parallel-max-host preproxy proto-default proxy-anyauth proxy-basic
        proxy-ca-native proxy-capath proxy-cert proxy-cert-type proxy-ciphers proxy-crlfile proxy-digest proxy-header
        proxy-http2 proxy-http3 proxy-insecure proxy-key proxy-key-type proxy-negotiate proxy-ntlm proxy-pass
        proxy-pinnedpubkey proxy-service-name proxy-ssl-allow-beast proxy-ssl-auto-client-cert proxy-tls13-ciphers
        proxy-tlsauthtype proxy-tlspassword proxy-tlsuser proxy-tlsv1 proxy1.0 proxytunnel pubkey quote random-file
        rate sasl-authzid sasl-ir service-name sigalgs skip-existing socks4 socks4a socks5-basic socks5-gssapi
        socks5-gssapi-nec socks5-gssapi-service ssl ssl-allow-beast ssl-auto-client-cert ssl-no-revoke ssl-reqd
        ssl-revoke-best-effort ssl-sessions sslv2 sslv3 styled-output suppress-connect-headers tcp-fastopen
        tcp-nodelay telnet-option tftp-blksize tftp-no-options tls-earlydata tls13-ciphers tlsauthtype tlspassword
        tlsuser tr-encoding trace trace-ascii trace-config trace-ids trace-time upload-flags use-ascii variable
        vlan-priority xattr
        """.split(whereSeparator: \.isWhitespace).map(String.init)
}
