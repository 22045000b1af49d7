import avro from 'avsc';

/** The part of avsc's own reader that a type is given. */
interface Tap {
  isValid(): boolean;
  readLong(): number;
  readString(): string;
}

/**
 * An Avro map that stops at the end of its record. avsc's own reads as many entries as the record claims, so
 * one damaged count would keep every consumer spinning for good.
 */
export class BoundedMap extends avro.types.MapType {
  _read(tap: Tap): Record<string, unknown> {
    const values = this.valuesType as { _read(tap: Tap): unknown };
    const map: Record<string, unknown> = {};
    for (let count = tap.readLong(); count; count = tap.readLong()) {
      // A negative count is followed by the block's size in bytes.
      if (count < 0) tap.readLong();
      for (let left = Math.abs(count); left > 0 && tap.isValid(); left--)
        map[tap.readString()] = values._read(tap);
    }
    return map;
  }
}
