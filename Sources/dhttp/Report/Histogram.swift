/// Exact below 256, and under 0.8% wide from there on. It never holds more than 30 KiB.
typealias Histogram = BucketCounts<FinePrecision>
/// About 3% wide, for the many slots of timelines.
typealias CoarseHistogram = BucketCounts<CoarsePrecision>

protocol BucketPrecision {
    static var bits: Int { get }
}

enum FinePrecision: BucketPrecision {
    static var bits: Int { 7 }
}

enum CoarsePrecision: BucketPrecision {
    static var bits: Int { 5 }
}

/// Counts times, in microseconds. Each doubling of the value is split into 2^`precision` buckets, the same for all,
/// so adding two loses nothing.
struct BucketCounts<Precision: BucketPrecision>: Sendable, Equatable {
    /// About 19 hours. Longer times count as this.
    static var largestValue: Int { 1 << 36 - 1 }

    private(set) var count = 0
    private(set) var sum = 0
    private(set) var max = 0
    private var least = Int.max
    /// Ends with the doubling that holds `max`.
    private var counts: [Int] = []

    var min: Int { count == 0 ? 0 : least }
    var mean: Int { count == 0 ? 0 : sum / count }

    /// The buckets that are not empty, in order, each by its lowest value.
    var buckets: [(value: Int, count: Int)] {
        counts.indices.filter { counts[$0] > 0 }.map { (Self.lowestValue(in: $0), counts[$0]) }
    }

    mutating func record(_ time: Int) {
        let value = Swift.min(Swift.max(0, time), Self.largestValue)
        let bucket = Self.bucket(of: value)
        if bucket >= counts.count { grow(toHold: bucket) }
        counts[bucket] &+= 1
        count &+= 1
        sum &+= value
        least = Swift.min(least, value)
        max = Swift.max(max, value)
    }

    mutating func add(_ other: Self) {
        if other.counts.count > counts.count { grow(toHold: other.counts.count - 1) }
        for bucket in other.counts.indices { counts[bucket] += other.counts[bucket] }
        count += other.count
        // Saturates, so that files with absurd sums cannot overflow it however many are added.
        sum = Swift.min(sum + other.sum, Self.largestSum)
        least = Swift.min(least, other.least)
        max = Swift.max(max, other.max)
    }

    var coarse: CoarseHistogram {
        var coarse = CoarseHistogram()
        for (value, count) in buckets {
            coarse.record(value)
            coarse.counts[CoarseHistogram.bucket(of: value)] += count - 1
        }
        coarse.count = count
        coarse.sum = sum
        coarse.least = least
        coarse.max = max
        return coarse
    }

    /// A time that this share of the samples did not exceed: the top of a bucket, so never too low. Zero if empty.
    func percentile(_ percent: Double) -> Int {
        // Without the nudge, 99.9% of 1,000 samples would round up to all of them.
        var rank = Swift.max(1, Int((Double(count) * percent / 100 * (1 - 1e-14)).rounded(.up)))
        for bucket in counts.indices {
            rank -= counts[bucket]
            if rank <= 0 { return Swift.min(max, Self.lowestValue(in: bucket + 1) - 1) }
        }
        return max
    }

    /// How many samples are over `limit` for certain.
    func count(over limit: Int) -> Int {
        min > limit ? count : counts.dropFirst(Self.bucket(of: limit) + 1).reduce(0, +)
    }

    /// A tail of fewer than ten samples is chance.
    func hasEnoughSamples(forPercentile percent: Double) -> Bool { Double(count) * (100 - percent) >= 1000 }

    /// With the times laid end to end within `span`: the share of moments from which the next end is over `limit` away.
    func shareOfTime(waitingOver limit: Int, in span: Int) -> Double {
        buckets.reduce(0) { $0 + Double(Swift.max(0, $1.value - limit)) * Double($1.count) }
            / Double(Swift.max(1, sum, span))
    }

    private static var precision: Int { Precision.bits }
    private static var largestSum: Int { 1 << 61 }

    private mutating func grow(toHold bucket: Int) {
        counts += repeatElement(0, count: (bucket | (1 << Self.precision - 1)) + 1 - counts.count)
    }

    /// The value must not be negative.
    @inline(__always) private static func bucket(of value: Int) -> Int {
        let shift = Swift.max(0, Int.bitWidth &- value.leadingZeroBitCount &- precision &- 1)
        return shift &<< precision &+ value &>> shift
    }

    private static func lowestValue(in bucket: Int) -> Int {
        let shift = Swift.max(0, bucket >> precision - 1)
        return (bucket - shift << precision) << shift
    }
}

extension BucketCounts: Codable {
    private struct Stored: Decodable {
        enum CodingKeys: CodingKey {
            case min, max, sum, buckets
        }

        let min: Int
        let max: Int
        let sum: Int
        let buckets: [[Int]]
    }

    init(from decoder: any Decoder) throws {
        func require(_ isTrue: Bool, _ problem: String) throws {
            guard isTrue else {
                throw DecodingError.dataCorrupted(.init(codingPath: decoder.codingPath, debugDescription: problem))
            }
        }
        let stored = try Stored(from: decoder)
        var previous = -1
        for pair in stored.buckets {
            try require(pair.count == 2, "a bucket is not a value and a count")
            try require(pair[0] > previous && pair[0] <= Self.largestValue, "a bucket is out of order or range")
            let bucket = Self.bucket(of: pair[0])
            try require(Self.lowestValue(in: bucket) == pair[0], "no bucket starts at \(pair[0])")
            try require(pair[1] > 0 && pair[1] <= LoadReport.largestCount - count, "a count is impossible")
            if bucket >= counts.count { grow(toHold: bucket) }
            (counts[bucket], count, previous) = (pair[1], count + pair[1], pair[0])
        }
        guard let first = stored.buckets.first else { return }
        try require(
            stored.min >= 0 && stored.min <= stored.max && (0...Self.largestSum).contains(stored.sum)
                && Self.bucket(of: stored.min) == Self.bucket(of: first[0])
                && Self.bucket(of: stored.max) == Self.bucket(of: previous)
                && (stored.min...stored.max).contains(stored.sum / count), "min, max or sum do not fit the buckets")
        least = stored.min
        max = stored.max
        sum = stored.sum
    }

    func encode(to encoder: any Encoder) throws {
        var members = encoder.container(keyedBy: Stored.CodingKeys.self)
        for (key, value) in [(Stored.CodingKeys.min, min), (.max, max), (.sum, sum)] {
            try members.encode(value, forKey: key)
        }
        // Given arrays, the encoder would find out each one's type by dynamic casts.
        var list = members.nestedUnkeyedContainer(forKey: .buckets)
        for (value, count) in buckets {
            var pair = list.nestedUnkeyedContainer()
            try pair.encode(value)
            try pair.encode(count)
        }
    }
}
