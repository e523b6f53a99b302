use crate::Fixture;

#[test]
fn cjson_encodes_and_decodes() {
    let mut fixture = Fixture::default();
    fixture.assert_equal(&[
        (r"cjson.encode({{}, {a = '/\0\n'}, cjson.null})", r#"'[{},{"a":"\\/\\u0000\\n"},null]'"#),
        ("cjson.encode({0, 0.1, 1e14, -1/3, 1e-5})", "'[0,0.1,1e+14,-0.33333333333333,1e-05]'"),
        ("cjson.encode({[1] = 1, [3] = true})", "'[1,null,true]'"),
        ("cjson.encode({[1.5] = 1})", r#"'{"1.5":1}'"#),
        ("cjson.encode(cjson.decode(' [0x10,+1,01,1.,-.5,1e2]'))", "'[16,1,1,1,-0.5,100]'"),
        (r#"cjson.decode('{"a":["\\u00e9\\ud83d\\ude00\\t"]}').a[1]"#, r"'é😀\t'"),
        ("cjson.new().encode_max_depth(5) + cjson.encode_max_depth()", "1005"),
        ("cjson.decode_array_with_array_mt(true) and cjson.encode(cjson.decode('[]'))", "'[]'"),
    ]);
    fixture.assert_errors(&[
        ("cjson.encode({[20] = 1})", "Cannot serialise table: excessively sparse array"),
        ("cjson.encode({[true] = 1})", "Cannot serialise boolean: table key must be a number"),
        ("cjson.encode(0/0)", "Cannot serialise number: must not be NaN or Inf"),
        ("cjson.decode('{\"a\":}')", "Expected value but found T_OBJ_END at character 6"),
        ("cjson.decode('[1 2]')", "Expected comma or array end but found T_NUMBER at character 4"),
        (r#"cjson.decode('"a\\ud800"')"#, "invalid unicode escape code at character 3"),
        ("cjson.decode(('['):rep(1001))", "nested data structures (1001) at character 1001"),
    ]);
}

#[test]
fn cmsgpack_packs_and_unpacks() {
    let mut fixture = Fixture::default();
    fixture.assert_equal(&[
        ("cmsgpack.pack({}, 1.5, type, {[2] = -33})", r"'\144\202\63\192\0\0\192\129\2\208\223'"),
        ("cmsgpack.unpack(cmsgpack.pack({a = {('x'):rep(300)}})).a[1]", "('x'):rep(300)"),
        (r"table.concat({cmsgpack.unpack_limit('\1\2\3', 2)}, ' ')", "'2 1 2'"),
        (r"table.concat({cmsgpack.unpack_one('\1\2', 1)}, ' ')", "'-1 2'"),
    ]);
    let round_trips = "for power = 0, 64 do for _, n in ipairs{2^power, 2^power - 1, 0.1} do
        local a, b = cmsgpack.unpack(cmsgpack.pack(n, -n)) assert(a == n and b == -n) end end";
    assert_eq!(fixture.eval(round_trips), "$-1");
    fixture.assert_errors(&[
        (r"cmsgpack.unpack('\193')", "Bad data format in input."),
        (r"cmsgpack.unpack('\221\255\255\255\255')", "Missing bytes in input."),
    ]);
}

#[test]
fn struct_packs_and_unpacks() {
    let mut fixture = Fixture::default();
    fixture.assert_equal(&[
        ("struct.pack('>!4 b i2 <H s c1', 1, -2, 3, 'a', 'bc')", r"'\1\0\255\254\3\0a\0b'"),
        (r"table.concat({struct.unpack('>h bc0 s', '\255\254\1ab\0')}, ' ')", "'-2 a b 7'"),
        ("struct.unpack('d', struct.pack('d', 0.1))", "0.1"),
        ("struct.size('!bd')", "16"),
    ]);
    fixture.assert_errors(&[
        ("struct.pack('y')", "bad argument #1 to 'pack' (invalid format option 'y')"),
        ("struct.unpack('b', 'a', -1)", "data string too short"),
        ("struct.unpack('bc0', '\\255a')", "data string too short"),
        ("struct.size('i99999999999')", "integral size overflow"),
    ]);
}

#[test]
fn bit_works_on_32_bits() {
    Fixture::default().assert_equal(&[
        ("bit.tobit(2^32 + 1.5)", "2"),
        ("bit.bxor(bit.bor(1, 2, 4), bit.band(6, 3))", "5"),
        ("bit.lshift(1, 63)", "-2^31"),
        ("bit.arshift(-8, 1) + bit.rshift(-1, 28)", "11"),
        ("bit.tohex(bit.bswap(bit.ror(0xab, 4))) .. bit.tohex(255, -3)", "'0a0000b00FF'"),
    ]);
}
