extension DNSReply {
    /// Nil unless `message` is a well-formed reply to this very query.
    package init?(wire message: [UInt8], id: UInt16, question: DNSQuestion) {
        var reader = WireReader(message: message)
        do {
            let replyID = try reader.number(2)
            let flags = try reader.number(2)
            let questions = try reader.number(2)
            let answers = try reader.number(2)
            let authorities = try reader.number(2)
            try reader.skip(2)
            // The top five bits say "a response, to a standard query".
            guard replyID == id, flags >> 11 == 0b10000 else { return nil }
            code = flags & 0xF
            isTruncated = flags & 0x0200 != 0
            recursesOrHasAuthority = flags & 0x0480 != 0
            hasAnswers = answers > 0
            // A server that cannot read a query, or will not, may leave the question out.
            if questions == 0, [Self.formatError, 2, 4, 5].contains(code) { return }
            guard questions == 1, try reader.name() == question.name.text, try reader.number(2) == question.type,
                try reader.number(2) == 1
            else { return nil }
            // A truncated message may stop in the middle of a record.
            guard !isTruncated else { return }
            for index in 0..<answers + authorities { try readRecord(from: &reader, isAnswer: index < answers) }
        } catch {
            return nil
        }
    }

    private mutating func readRecord(from reader: inout WireReader, isAnswer: Bool) throws(WireReader.Malformed) {
        let owner = try reader.name()
        let type = try reader.number(2)
        let recordClass = try reader.number(2)
        let seconds = Self.seconds(ttl: try reader.number(4))
        let length = try reader.number(2)
        var data = reader
        try reader.skip(length)
        guard recordClass == 1 else { return }
        switch (type, isAnswer) {
        case (DNSRecordType.a, true), (DNSRecordType.aaaa, true):
            guard let address = IPAddress(bytes: try data.skip(type == DNSRecordType.a ? 4 : 16)) else { throw .init() }
            records.append(Record(owner: owner, seconds: seconds, content: .address(address)))
        case (DNSRecordType.alias, true):
            records.append(Record(owner: owner, seconds: seconds, content: .alias(try data.name())))
        case (DNSRecordType.https, true):
            records.append(
                Record(owner: owner, seconds: seconds, content: .https(HTTPSRecord(data: try data.skip(length)))))
        case (DNSRecordType.startOfAuthority, false):
            _ = (try data.name(), try data.name(), try data.skip(16))
            negativeSeconds = min(seconds, Self.seconds(ttl: try data.number(4)))
        default:
            return
        }
        guard data.offset == reader.offset else { throw .init() }
    }
}
