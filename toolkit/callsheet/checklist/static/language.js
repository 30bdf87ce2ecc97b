// The page's language. `_page.py` embeds every language, so a switch loses nothing that was typed.

const LANGUAGE_STORAGE_KEY = "callsheet-review:language";
const pageData = JSON.parse(document.getElementById("page-data").textContent);

export const settings = pageData.settings;
export let language = selectInitialLanguage();

/** Return the questions and their fields, in the current language. */
export const getChecklist = () => pageData.editions[language].checklist;

export const fillPlaceholders = (text, fields) => text.replace(/\{(\w+)\}/g, (match, name) => fields[name] ?? match);

export const _ = (text, fields = {}) => fillPlaceholders(pageData.editions[language].messages[text] ?? text, fields);

/** Chinese has no space between sentences. */
export const getSentenceGap = () => (language === "zh" ? "" : " ");

export const joinSentences = (...sentences) => sentences.filter(Boolean).join(getSentenceGap());

/** Call `onChange` now, and after each press of the language button. */
export function startLanguageSwitch(onChange) {
  const button = document.getElementById("language");
  const getOtherLanguage = () => Object.keys(pageData.editions).find((each) => each !== language);
  const showLanguage = () => {
    const other = pageData.editions[getOtherLanguage()];
    Object.assign(button, { textContent: other.name, lang: other.tag, hidden: false });
    document.documentElement.lang = pageData.editions[language].tag;
    for (const element of document.querySelectorAll("[data-en]")) element.textContent = element.dataset[language];
    document.title = `${document.querySelector("h1").textContent} · Callsheet`;
    onChange();
  };
  button.addEventListener("click", () => {
    language = getOtherLanguage();
    useLanguageStorage((storage) => storage.setItem(LANGUAGE_STORAGE_KEY, language));
    history.replaceState(null, "", `?lang=${language}${location.hash}`);
    showLanguage();
  });
  showLanguage();
}

/** The URL decides, then the command's `--lang`, then the last switch, then the browser. */
function selectInitialLanguage() {
  const tags = [
    new URLSearchParams(location.search).get("lang"),
    pageData.settings.requested_language,
    useLanguageStorage((storage) => storage.getItem(LANGUAGE_STORAGE_KEY)),
    ...navigator.languages,
  ];
  const names = tags.map((tag) => tag?.toLowerCase().split(/[-_]/)[0]);
  return names.find((name) => Object.hasOwn(pageData.editions, name)) ?? "en";
}

function useLanguageStorage(action) {
  try {
    return action(localStorage);
  } catch {
    return null; // `ReviewStore` reports a browser that stores nothing.
  }
}
