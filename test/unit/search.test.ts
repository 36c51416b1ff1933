import { fold, foldWithOrigins, isRunAt } from "../../logic/features/search/fold.js";
import { matches, matchOf, needlesOf } from "../../logic/features/search/query.js";
import { probesOf, SignatureBuilder } from "../../logic/features/search/signature.js";
import { Event } from "../../proto/gen/tidings/v1/event.js";
import { Rng } from "../support/chaos/rng.js";
import { range } from "../support/wait.js";

const queryOf = (text: string) => ({ needles: needlesOf(text), senderId: "", type: "" });
const eventOf = (text: string) => Event.fromPartial({ message: { text, type: "text" } });

function signatureOf(texts: string[], builder = new SignatureBuilder()): Buffer {
  for (const text of texts) builder.add(eventOf(text));
  return builder.finish();
}

const passes = (signature: Buffer, query: string) =>
  probesOf(queryOf(query)).every(
    ({ position, mask }) => (signature[(position * signature.length) >> 16]! & mask) === mask,
  );

/** The parts of `text` that the query matches, or nothing if the text is no hit. */
function marked(query: string, text: string): string[] | undefined {
  const event = eventOf(text);
  if (!matches(queryOf(query), event)) return undefined;
  expect(passes(signatureOf([text]), query)).toBe(true);
  return matchOf(queryOf(query), event.message!).text.map(({ start, end }) => text.slice(start, end));
}

test.each<[string, string, string[] | undefined]>([
  ["world hello", "Hello, world!", ["Hello", "world"]],
  ["hello wor", "hello world", ["hello", "wor"]],
  ["hel world", "hello world", undefined],
  ["ello", "hello", undefined],
  ["a", "a cat and a dog", ["a", "a", "a"]],
  ["the", "to be or not to be", undefined],
  ['"to be" not', "not to  be, to be", ["not", "to  be", "to be"]],
  ['"be to"', "to be", undefined],
  ['"hel"', "hello", undefined],
  ['"hello wor', "hello world", ["hello wor"]],
  ["“red car”", "car red", undefined],
  ['""red""', "red", ["red"]],
  ["creme brulee", "CRÈME Brûlée", ["CRÈME", "Brûlée"]],
  ["café", "cafe\u0301 noir", ["cafe\u0301"]],
  ["strasse", "Straße", ["Straße"]],
  ["istanbul", "İSTANBUL", ["İSTANBUL"]],
  ["lodz", "Łódź", ["Łódź"]],
  ["οδος", "ΟΔΌΣ", ["ΟΔΌΣ"]],
  ["елка", "Ёлка", ["Ёлка"]],
  ["שלום", "שָׁלוֹם", ["שָׁלוֹם"]],
  ["كتب", "كَتَبَ", ["كَتَبَ"]],
  ["किताब", "यह किताब है", ["किताब"]],
  ["कताब", "यह किताब है", undefined],
  ["abc123", "ＡＢＣ１２３", ["ＡＢＣ１２３"]],
  ["office", "oﬃce", ["oﬃce"]],
  ["bold", "𝐁𝐨𝐥𝐝", ["𝐁𝐨𝐥𝐝"]],
  ["京", "我在北京上班", ["京"]],
  ["北京上", "我在北京上班", ["北京上"]],
  ["北上", "我在北京上班", undefined],
  ["上班 北京", "我在北京上班", ["北京上班"]],
  ["iphone 手机", "新iPhone手机壳", ["iPhone手机"]],
  ["𠮷", "𠮷野家", ["𠮷"]],
  ["ガラス", "ｶﾞﾗｽの靴", ["ｶﾞﾗｽ"]],
  ["カラス", "ガラスの靴", undefined],
  ["ーヒ", "コーヒー", ["ーヒ"]],
  ["녕하", "안녕하세요", ["녕하"]],
  ["한", "한국".normalize("NFD"), ["한".normalize("NFD")]],
  ["하", "한국", undefined],
  ["ไทย", "ภาษาไทยง่าย", ["ไทย"]],
  ["ง่าย", "งาย", undefined],
  ["𐐨𐐩", "𐐀𐐁𐐂 a𐐀", ["𐐀𐐁"]],
  ["a𐐨", "𐐀𐐁𐐂 a𐐀", ["a𐐀"]],
  ["👍", "good👍🏽", ["👍🏽"]],
  ["100%", "100 percent", ["100"]],
  ["a_b", "axb", undefined],
  ["report.pdf", "Q3_report.PDF", ["report", "PDF"]],
  ["x".repeat(40), "x".repeat(41), ["x".repeat(40)]],
])("%s in %s", (query, text, expected) => {
  expect(marked(query, text)).toEqual(expected);
});

test("every character folds to a text that folds to itself, with tokens of one kind", () => {
  const codes = [...range(0, 0xd7ff), ...range(0xe000, 0x20100)];
  const unstable = codes.filter((code) => {
    const folded = fold(String.fromCodePoint(code));
    const isMixed = (token: string) => new Set(Array.from(token, (each) => isRunAt(each, 0))).size > 1;
    return fold(folded) !== folded || folded.split(" ").some(isMixed);
  });
  expect(unstable.map((code) => code.toString(16))).toEqual([]);
});

test("a text folds the same by the fast path, and its signature passes for each part that matches", () => {
  const rng = new Rng(1);
  const samples = Array.from("aZ9 ,é\u0301ßﬃ北ｶﾞカ\u3099ᄒ\u1161\u11abไ่👍🏽𠮷𐐀𝐁\ufa6c\u200d\ud83d");
  const character = () => (rng.oneIn(5) ? String.fromCodePoint(rng.between(0, 0x1ffff)) : rng.pick(samples));
  const builder = new SignatureBuilder();
  let matched = 0;
  for (let round = 0; round < 300; round++) {
    // The long ones outgrow the folder's buffer.
    const characters = range(1, rng.oneIn(20) ? 10 * round + 1 : rng.between(1, 40)).map(character);
    const text = characters.join("");
    // A fold that fills origins has no fast path.
    expect(fold(text)).toBe(foldWithOrigins(text).folded);
    const start = rng.between(0, characters.length - 1);
    const query = characters.slice(start, start + rng.between(1, 6)).join("");
    if (needlesOf(query).length === 0 || !matches(queryOf(query), eventOf(text))) continue;
    matched++;
    expect([text, query, passes(signatureOf([text], builder), query)]).toEqual([text, query, true]);
  }
  expect(matched).toBeGreaterThan(100);
});

test("a text of very many matches has the first 100 ranges", () => {
  const { text } = matchOf(queryOf("b a"), eventOf("a b ".repeat(8000)).message!);
  expect(text).toEqual(range(0, 99).map((i) => ({ start: 2 * i, end: 2 * i + 1 })));
});

test("a signature passes for all that its block holds, and for under 1% of the characters that it lacks", () => {
  const rng = new Rng(1);
  const builder = new SignatureBuilder();
  let passed = 0;
  for (let block = 0; block < 100; block++) {
    const texts = range(1, 16).map(() => String.fromCharCode(...range(1, 40).map(() => rng.between(0x4e00, 0x5dff))));
    const signature = signatureOf(texts, builder);
    expect(texts.filter((text) => !passes(signature, text.slice(3, rng.between(4, 40))))).toEqual([]);
    passed += range(0x6000, 0x60ff).filter((code) => passes(signature, String.fromCharCode(code))).length;
  }
  expect(passed / (100 * 256)).toBeLessThan(0.01);
});

test("a block with too many terms has a signature of one byte, which passes for everything", () => {
  const builder = new SignatureBuilder();
  const signature = signatureOf([String.fromCharCode(...range(0x4e00, 0x9fff))], builder);
  expect([signature.length, passes(signature, "anything")]).toEqual([1, true]);
  expect(signatureOf(["北京 next"], builder)).toEqual(signatureOf(["北京 next"]));
});
