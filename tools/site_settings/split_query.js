// Splits a query as `SiteSearch.split` splits a page: Chinese into pairs of characters.
function splitQuery(query) {
  const runs = query.normalize("NFKC").match(/[一-鿿]+|[[\p{L}\p{N}_]--[一-鿿]]+/gv) ?? [];
  return runs.flatMap((run) => {
    if (!/^[一-鿿]{2}/.test(run)) return [run];
    return Array.from(run.slice(1), (character, index) => run[index] + character);
  });
}
