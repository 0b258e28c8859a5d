extension AlibabaResolver {
    /// Which of the service's interfaces is used.
    public struct API: Sendable {
        var isV1 = false
        var encryption: (cipher: BlockCipher, hexKey: Secret)?

        /// The older interface, signed with MD5 if there is a secret.
        public static let v1 = API(isV1: true)
        /// The current interface, signed with HMAC-SHA256 if there is a secret.
        public static let v2 = API()

        /// `v2` with names and answers in AES-CBC. The key is 32 hex digits.
        public static func v2CBC(key: String) -> API { API(encryption: (.aes128CBC, Secret(key.utf8))) }

        /// `v2` with names and answers in AES-GCM. The key is 32 hex digits.
        public static func v2GCM(key: String) -> API { API(encryption: (.aes128GCM, Secret(key.utf8))) }
    }

    /// A group of the service's servers.
    public struct Region: Sendable, Hashable {
        let code: String
        let addresses: [String]

        /// Mainland China.
        public static let china = Region(
            code: "cn",
            addresses: [
                "203.107.1.1", "203.107.1.97", "2401:b180:7001::31d", "203.107.1.100", "203.119.238.240",
                "2401:b180:2000:30::1c", "106.11.25.239", "59.82.99.47", "2401:b180:2000:20::10",
            ])
        /// Hong Kong.
        public static let hongKong = Region(
            code: "hk", addresses: ["47.56.234.194", "47.56.119.115", "240b:4000:f10::178", "240b:4000:f10::188"])
        /// Singapore.
        public static let singapore = Region(
            code: "sg", addresses: ["161.117.200.122", "47.74.222.190", "240b:4000:f10::178", "240b:4000:f10::188"])
        /// Germany.
        public static let germany = Region(
            code: "de", addresses: ["47.89.80.182", "47.246.146.77", "2404:2280:3000::176", "2404:2280:3000::188"])
        /// The United States.
        public static let unitedStates = Region(
            code: "us", addresses: ["47.246.131.175", "47.246.131.141", "2404:2280:4000::2bb", "2404:2280:4000::23e"])
    }

    /// The servers that the resolver starts with.
    ///
    /// Scheduling fetches the current list of servers in the background: at the first lookup, after 8 hours, after a
    /// change of network, and when every server has failed.
    public struct Servers: Sendable {
        private let endpoints: [String]
        private var addresses: [IPAddress] = []
        private(set) var lastScheduler: String?
        /// Nil for no scheduling.
        let region: Region?

        /// A region's built-in addresses, with scheduling. Their certificates must be for `certificateName`.
        public static func region(
            _ region: Region, certificateName: String = "resolvers.httpdns.aliyuncs.com", usesCleartext: Bool = false
        ) -> Servers {
            let scheme = usesCleartext ? "http" : "https"
            return Servers(
                endpoints: ["\(scheme)://\(certificateName)"],
                addresses: region.addresses.compactMap(IPAddress.init(parsing:)),
                lastScheduler: "\(scheme)://resolvers-\(region.code).httpdns.aliyuncs.com", region: region)
        }

        /// Your own list of servers, each a scheme, host and port. With a `region`, the servers that they schedule for
        /// that region are used too.
        public static func endpoints(_ urls: [String], scheduledFor region: Region? = nil) -> Servers {
            Servers(endpoints: urls, region: region)
        }

        package func expanded() throws(DirectError) -> [ServiceServer] {
            let servers = try endpoints.map(ServiceServer.init(endpoint:))
            guard let first = servers.first else {
                throw DirectError(.invalidConfiguration, "no HTTPDNS endpoint was given")
            }
            return addresses.isEmpty ? servers : addresses.map { ServiceServer(url: first.url, addresses: [$0]) }
        }
    }

    /// The service's own name for a failure. It is the `underlyingError` of what the resolver throws.
    public struct ServiceError: Error, Sendable, Hashable {
        /// The service's error code, such as `InvalidSignature`.
        public let code: String
        /// The HTTP status of the service's response.
        public let status: Int
    }
}
