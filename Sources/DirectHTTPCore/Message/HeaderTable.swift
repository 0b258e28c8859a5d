/// The storage of `HeaderFields`: one buffer with a table of offsets in front and the text behind it.
@usableFromInline package struct HeaderTable: Sendable {
    /// Where a header lies in the text.
    @usableFromInline package struct Entry: BitwiseCopyable, Sendable {
        @usableFromInline var nameStart, nameEnd, valueStart, valueEnd: UInt32
        @usableFromInline package var kind: KnownHeader

        @inline(__always) package init(name: Range<Int>, value: Range<Int>, in text: UnsafeRawBufferPointer) {
            nameStart = UInt32(truncatingIfNeeded: name.lowerBound)
            nameEnd = UInt32(truncatingIfNeeded: name.upperBound)
            valueStart = UInt32(truncatingIfNeeded: value.lowerBound)
            valueEnd = UInt32(truncatingIfNeeded: value.upperBound)
            kind = KnownHeader(text.part(name))
        }

        @inlinable package var name: Range<Int> { Range(uncheckedBounds: (Int(nameStart), Int(nameEnd))) }
        @inlinable package var value: Range<Int> { Range(uncheckedBounds: (Int(valueStart), Int(valueEnd))) }
    }

    /// Keeps the offsets within 32 bits.
    package static let maxTextSize = 1 << 30
    /// Room for a usual request with its cookies and what interceptors add.
    private static let leastText = 640

    @usableFromInline private(set) var buffer: [UInt8] = []
    @usableFromInline package private(set) var count = 0
    /// Where the text begins.
    @usableFromInline private(set) var tableSize: UInt32 = 0
    /// Where it ends. The rest of the buffer is room for more.
    private var end: UInt32 = 0
    /// Removing a header does not free its slot, so the text that it leaves behind is bounded.
    private var freeSlots: UInt32 = 0
    @usableFromInline private(set) var kinds: UInt16 = 0
    /// False once a header may be unfit to send.
    private(set) var isChecked = true
    private(set) var hasOverflowed = false

    package init() {}

    /// Copies `text`, and has `index` fill in at most `capacity` entries and return their count. It may change the copy.
    @inline(__always) package init<Failure>(
        text: UnsafeRawBufferPointer, capacity: Int,
        index: (UnsafeMutableRawBufferPointer, UnsafeMutableBufferPointer<Entry>) throws(Failure) -> Int
    ) throws(Failure) {
        let tableSize = capacity * MemoryLayout<Entry>.stride
        var outcome = Result<Int, Failure>.success(0)
        var kinds: UInt16 = 0
        // With no capacity, the count would be written into the empty array that all threads share.
        buffer = [UInt8](unsafeUninitializedCapacity: max(1, tableSize + text.count)) { bytes, size in
            size = tableSize + text.count
            let copy = UnsafeMutableRawBufferPointer(rebasing: UnsafeMutableRawBufferPointer(bytes)[tableSize..<size])
            copy.copyMemory(from: text)
            let table = UnsafeMutableRawBufferPointer(start: bytes.baseAddress, count: tableSize)
            table.initializeMemory(as: UInt8.self, repeating: 0)
            table.withMemoryRebound(to: Entry.self) { entries in
                do throws(Failure) {
                    let count = try index(copy, entries)
                    for position in 0..<count { kinds |= entries[position].kind.bit }
                    outcome = .success(count)
                } catch { outcome = .failure(error) }
            }
        }
        count = try outcome.get()
        self.tableSize = UInt32(tableSize)
        end = UInt32(buffer.count)
        self.kinds = kinds
        isChecked = false
    }

    /// Takes headers that were gathered elsewhere.
    package init(text: UnsafeRawBufferPointer, entries: [Entry]) {
        self.init(text: text, capacity: entries.count) { _, table in table.update(fromContentsOf: entries) }
    }

    package var footprint: Int { buffer.count }
    private var size: Int { Int(end) }

    @inlinable package func contains(_ kind: KnownHeader) -> Bool { kinds & kind.bit != 0 }

    @inlinable @inline(__always) package func forEachEntry<Failure>(
        _ body: (KnownHeader, _ name: UnsafeRawBufferPointer, _ value: UnsafeRawBufferPointer) throws(Failure) -> Void
    ) throws(Failure) {
        try buffer.withUnsafeBufferPointer { bytes throws(Failure) in
            let bytes = UnsafeRawBufferPointer(bytes)
            let text = bytes.part(Int(tableSize)..<bytes.count)
            for position in 0..<count {
                let entry = Self.entry(at: position, in: bytes)
                try body(entry.kind, text.part(entry.name), text.part(entry.value))
            }
        }
    }

    subscript(position: Int) -> (name: ArraySlice<UInt8>, value: ArraySlice<UInt8>) {
        precondition((0..<count).contains(position), "Index out of range")
        let entry = buffer.withUnsafeBytes { Self.entry(at: position, in: $0) }
        let text = Int(tableSize)
        return (
            buffer[text + entry.name.lowerBound..<text + entry.name.upperBound],
            buffer[text + entry.value.lowerBound..<text + entry.value.upperBound]
        )
    }

    package mutating func append(name: UnsafeRawBufferPointer, value: UnsafeRawBufferPointer) {
        let added = name.count + value.count
        guard added <= Self.maxTextSize - size else {
            isChecked = false
            hasOverflowed = true
            return
        }
        if freeSlots == 0 { rebuild(slots: max(8, 2 * count), extraText: added) }
        if size + added > buffer.count { buffer += repeatElement(0, count: size + added - buffer.count) }
        let position = count
        let tableSize = Int(tableSize)
        let start = size - tableSize
        let middle = start + name.count
        var isToken = false
        kinds |= buffer.withUnsafeMutableBytes { bytes in
            let text = UnsafeRawBufferPointer(bytes).part(tableSize..<bytes.count)
            UnsafeMutableRawBufferPointer(rebasing: bytes[(tableSize + start)...]).copyMemory(from: name)
            // Zeros follow the copy so far, so even a short name is checked with vectors.
            isToken = !name.isEmpty && text.indexOfTokenEnd(from: start) == middle
            UnsafeMutableRawBufferPointer(rebasing: bytes[(tableSize + middle)...]).copyMemory(from: value)
            let entry = Entry(name: start..<middle, value: middle..<start + added, in: text)
            bytes.storeBytes(of: entry, toByteOffset: position * MemoryLayout<Entry>.stride, as: Entry.self)
            return entry.kind.bit
        }
        end += UInt32(added)
        count += 1
        freeSlots -= 1
        isChecked = isChecked && isToken && Self.isValid(value: value)
    }

    @inline(__always) mutating func removeAll(where isRemoved: (KnownHeader, _ name: UnsafeRawBufferPointer) -> Bool) {
        let before = count
        let tableSize = Int(tableSize)
        (count, kinds) = buffer.withUnsafeMutableBytes { bytes in
            let text = UnsafeRawBufferPointer(bytes).part(tableSize..<bytes.count)
            var kept = 0
            var kinds: UInt16 = 0
            for position in 0..<before {
                let entry = Self.entry(at: position, in: UnsafeRawBufferPointer(bytes))
                guard !isRemoved(entry.kind, text.part(entry.name)) else { continue }
                bytes.storeBytes(of: entry, toByteOffset: kept * MemoryLayout<Entry>.stride, as: Entry.self)
                kept += 1
                kinds |= entry.kind.bit
            }
            return (kept, kinds)
        }
    }

    static func isValid(name: UnsafeRawBufferPointer) -> Bool { !name.isEmpty && name.allSatisfy(\.isToken) }

    static func isValid(value: UnsafeRawBufferPointer) -> Bool { !value.hasControl }

    private mutating func rebuild(slots: Int, extraText: Int) {
        var larger = HeaderTable()
        let tableSize = slots * MemoryLayout<Entry>.stride
        larger.buffer = [UInt8](repeating: 0, count: tableSize + max(Self.leastText, size + extraText))
        larger.tableSize = UInt32(tableSize)
        larger.end = UInt32(tableSize)
        larger.freeSlots = UInt32(slots)
        larger.hasOverflowed = hasOverflowed
        larger.isChecked = !hasOverflowed
        forEachEntry { _, name, value in larger.append(name: name, value: value) }
        self = larger
    }

    @inlinable @inline(__always) static func entry(at position: Int, in bytes: UnsafeRawBufferPointer) -> Entry {
        bytes.loadUnaligned(fromByteOffset: position &* MemoryLayout<Entry>.stride, as: Entry.self)
    }
}
