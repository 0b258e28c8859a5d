/// Seconds since 1970 by the wall clock, in which cookies and caches state their times.
package typealias UnixTime = Int

/// A date and time of day in UTC.
struct CalendarTime {
    private static let months = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]

    var year: Int?
    var month: Int?
    var day: Int?
    var time: [Int]?

    static func month(named name: some Collection<UInt8>) -> Int? {
        months.firstIndex(where: name.equalsIgnoringCase).map { $0 + 1 }
    }

    /// Nil if a part is missing or there is no such day.
    var unixTime: UnixTime? {
        guard let year, let month, let day, let time, time.count == 3, time[0] < 24, time[1] < 60, time[2] <= 60 else {
            return nil
        }
        let isLeap = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0)
        let lengths = [31, isLeap ? 29 : 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31]
        guard year >= 1601, (1...lengths[month - 1]).contains(day) else { return nil }
        func daysBefore(_ year: Int) -> Int { 365 * (year - 1) + (year - 1) / 4 - (year - 1) / 100 + (year - 1) / 400 }
        let days = daysBefore(year) - daysBefore(1970) + lengths.prefix(month - 1).reduce(0, +) + day - 1
        return days * 86_400 + time[0] * 3600 + time[1] * 60 + time[2]
    }
}

/// The three date formats of RFC 9110, section 5.6.7.
package enum HTTPDate {
    package static func parse(_ text: String) -> UnixTime? {
        let words = Array(text.utf8).split(
            separator: .space, omittingEmptySubsequences: text.utf8.dropFirst(3).first == .space)
        let parts: [ArraySlice<UInt8>]
        switch words.count {
        case 6 where words[5].equalsIgnoringCase("gmt") && words[0].last == UInt8(ascii: ",") && words[3].count == 4:
            parts = Array(words[1...4])
        case 4 where words[3].equalsIgnoringCase("gmt") && words[0].count > 4:
            parts = words[1].split(separator: UInt8(ascii: "-")) + [words[2]]
        case 5 where words[4].count == 4:
            parts = [words[2], words[1], words[4], words[3]]
        default:
            return nil
        }
        guard parts.count == 4, parts[2].count <= 4, var year = parts[2].decimalValue else { return nil }
        if parts[2].count == 2 { year += year < 70 ? 2000 : 1900 }
        let time = parts[3].split(separator: UInt8(ascii: ":")).compactMap { $0.count == 2 ? $0.decimalValue : nil }
        return CalendarTime(
            year: year, month: CalendarTime.month(named: parts[1]), day: parts[0].decimalValue, time: time
        ).unixTime
    }
}

/// The forgiving reading of RFC 6265, section 5.1.1, which finds the parts in any order.
package enum CookieDate {
    package static func parse(_ text: ArraySlice<UInt8>) -> UnixTime? {
        func number(_ token: ArraySlice<UInt8>, digits: ClosedRange<Int>) -> Int? {
            let run = token.prefix(while: \.isDigit)
            return digits.contains(run.count) ? run.decimalValue : nil
        }
        var date = CalendarTime()
        for token in text.split(whereSeparator: { !($0.isLetter || $0.isDigit || ":" ~= $0 || $0 > 0x7E) }) {
            let clock = token.split(separator: UInt8(ascii: ":"), maxSplits: 2).compactMap { number($0, digits: 1...2) }
            if date.time == nil, clock.count == 3 {
                date.time = clock
            } else if date.day == nil, let day = number(token, digits: 1...2) {
                date.day = day
            } else if date.month == nil, let month = CalendarTime.month(named: token.prefix(3)) {
                date.month = month
            } else if date.year == nil, let year = number(token, digits: 2...4) {
                date.year = year + (year < 70 ? 2000 : year < 100 ? 1900 : 0)
            }
        }
        return date.unixTime
    }
}
