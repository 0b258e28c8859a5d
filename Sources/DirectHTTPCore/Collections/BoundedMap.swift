/// A dictionary that forgets its least recently used entries instead of growing.
@usableFromInline package struct BoundedMap<Key: Hashable, Value> {
    @usableFromInline var entries: [Key: (value: Value, lastUse: Int)] = [:]
    @usableFromInline var uses = 0
    @usableFromInline let capacity: Int

    package init(capacity: Int) { self.capacity = max(1, capacity) }

    package var count: Int { entries.count }
    package var all: [(key: Key, value: Value)] { entries.map { ($0.key, $0.value.value) } }

    /// Reading does not count as a use; `use` and writing do.
    package subscript(key: Key) -> Value? {
        get { entries[key]?.value }
        set {
            uses += 1
            entries[key] = newValue.map { ($0, uses) }
            if entries.count > capacity { evict() }
        }
    }

    package subscript(key: Key, default fallback: @autoclosure () -> Value) -> Value {
        get { self[key] ?? fallback() }
        set { self[key] = newValue }
    }

    package mutating func use(_ key: Key) -> Value? {
        guard let index = entries.index(forKey: key) else { return nil }
        uses += 1
        entries.values[index].lastUse = uses
        return entries.values[index].value
    }

    package mutating func removeAll() { entries.removeAll() }

    /// Drops an eighth at once, which spreads the cost of sorting over many insertions.
    private mutating func evict() {
        let newestEvicted = entries.values.map(\.lastUse).sorted()[capacity / 8]
        entries = entries.filter { $0.value.lastUse > newestEvicted }
    }
}

extension BoundedMap: Sendable where Key: Sendable, Value: Sendable {}
