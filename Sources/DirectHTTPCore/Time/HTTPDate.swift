import CDirectLinux
import Glibc

/// Seconds since 1970 by the wall clock, in which cookies and caches state their times.
package typealias UnixTime = Int

/// The three date formats of RFC 9110, section 5.6.7.
package enum HTTPDate {
    private static let formats = [
        "%a, %d %b %Y %T GMT", "%A, %d-%b-%y %T GMT", "%a %b %e %T %Y",
        // Not in the RFC, but servers send them: a day of one digit, and the second form with a whole year.
        "%a, %-d %b %Y %T GMT", "%A, %d-%b-%Y %T GMT",
    ]
    // Unsafe only in name: a locale never changes once it is made.
    nonisolated(unsafe) private static let posixLocale = newlocale(0, "C", nil)

    package static func parse(_ text: String) -> UnixTime? {
        let capacity = 48
        guard text.utf8.count < capacity else { return nil }
        let hostLocale = uselocale(posixLocale)
        defer { uselocale(hostLocale) }
        let uppercased = text.uppercased()
        var printed = [UInt8](repeating: 0, count: capacity)
        for format in formats {
            var date = tm()
            guard direct_strptime(uppercased, format, &date) != nil else { continue }
            // `strptime` forgives missing digits, extra spaces and trailing text, which a cache must not.
            let count = strftime(&printed, capacity, format, &date)
            if printed[..<count].equalsIgnoringCase(text) { return date.unixTime }
        }
        return nil
    }
}

/// The forgiving reading of RFC 6265, section 5.1.1, which finds the parts in any order.
package enum CookieDate {
    private static let months = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]

    package static func parse(_ text: ArraySlice<UInt8>) -> UnixTime? {
        func number(_ token: ArraySlice<UInt8>, digits: ClosedRange<Int>) -> Int32? {
            let run = token.prefix(while: \.isDigit)
            return digits.contains(run.count) ? run.decimalValue.map { Int32($0) } : nil
        }
        var time: [Int32]?
        var day: Int32?
        var month: Int32?
        var year: Int32?
        for token in text.split(whereSeparator: { !($0.isLetter || $0.isDigit || ":" ~= $0 || $0 > 0x7E) }) {
            let clock = token.split(separator: UInt8(ascii: ":"), maxSplits: 2).compactMap { number($0, digits: 1...2) }
            if time == nil, clock.count == 3 {
                time = clock
            } else if day == nil, let value = number(token, digits: 1...2) {
                day = value
            } else if month == nil, let index = months.firstIndex(where: token.prefix(3).equalsIgnoringCase) {
                month = Int32(index)
            } else if year == nil, let value = number(token, digits: 2...4) {
                year = value + (value < 70 ? 2000 : value < 100 ? 1900 : 0)
            }
        }
        guard let time, let day, let month, let year else { return nil }
        var date = tm()
        date.tm_year = year - 1900
        date.tm_mon = month
        date.tm_mday = day
        date.tm_hour = time[0]
        date.tm_min = time[1]
        date.tm_sec = time[2]
        return date.unixTime
    }
}

extension tm {
    /// Nil before 1601, and for a day or time that does not exist, which `timegm` would carry over.
    fileprivate var unixTime: UnixTime? {
        var minute = self
        minute.tm_sec = 0
        let start = timegm(&minute)
        guard tm_year >= 1601 - 1900, minute.tm_mday == tm_mday, minute.tm_min == tm_min, tm_sec <= 60 else {
            return nil
        }
        return start + Int(tm_sec)
    }
}
