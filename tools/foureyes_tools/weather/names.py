"""Telling, without any service, when two spellings name the same place."""

import re
import unicodedata
from dataclasses import dataclass
from functools import lru_cache

# Geocoders rank villages first for some of these, and stored rows must be found while the geocoder is down.
# Names that two large cities share in English, such as Suzhou and Fuzhou, are left to the geocoder.
_CITIES = {
    "CN": "Beijing 北京 Peking, Shanghai 上海, Tianjin 天津, Chongqing 重庆 重慶, Guangzhou 广州 廣州, Shenzhen 深圳, "
    "Chengdu 成都, Hangzhou 杭州, Wuhan 武汉 武漢, Xi'an 西安, Nanjing 南京, Changsha 长沙, Zhengzhou 郑州, "
    "Shenyang 沈阳, Harbin 哈尔滨, Changchun 长春, Jinan 济南, Qingdao 青岛, Dalian 大连, Xiamen 厦门, Ningbo 宁波, "
    "Hefei 合肥, Nanchang 南昌, Kunming 昆明, Guiyang 贵阳, Nanning 南宁, Haikou 海口, Sanya 三亚, Taiyuan 太原, "
    "Shijiazhuang 石家庄, Lanzhou 兰州, Xining 西宁, Yinchuan 银川, Hohhot 呼和浩特, Urumqi 乌鲁木齐, Lhasa 拉萨",
    "HK": "Hong_Kong 香港",
    "MO": "Macau 澳门 澳門 Macao",
    "TW": "Taipei 台北 臺北",
    "JP": "Tokyo 东京 東京, Osaka 大阪",
    "KR": "Seoul 首尔 首爾",
    "SG": "Singapore 新加坡",
    "TH": "Bangkok 曼谷",
    "IN": "Mumbai 孟买 Bombay, New_Delhi 新德里",
    "AE": "Dubai 迪拜",
    "RU": "Moscow 莫斯科 Москва",
    "GB": "London 伦敦 倫敦",
    "FR": "Paris 巴黎",
    "DE": "Berlin 柏林, Munich 慕尼黑 München",
    "IT": "Rome 罗马 Roma",
    "ES": "Madrid 马德里",
    "US": "New_York 纽约 紐約 New_York_City NYC, Los_Angeles 洛杉矶, San_Francisco 旧金山, Chicago 芝加哥, "
    "Seattle 西雅图",
    "CA": "Toronto 多伦多, Vancouver 温哥华",
    "AU": "Sydney 悉尼, Melbourne 墨尔本",
}
_COUNTRIES = (
    "CN China 中国 中國, JP Japan 日本, KR South_Korea Korea 韩国, TH Thailand 泰国, IN India 印度, RU Russia 俄罗斯, "
    "GB UK United_Kingdom Great_Britain 英国, FR France 法国, DE Germany 德国, IT Italy 意大利, ES Spain 西班牙, "
    "US USA United_States America 美国, CA Canada 加拿大, AU Australia 澳大利亚, BR Brazil 巴西, MX Mexico 墨西哥"
)
_US_STATES = (
    "AL Alabama, AK Alaska, AZ Arizona, AR Arkansas, CA California, CO Colorado, CT Connecticut, DE Delaware, "
    "DC District_of_Columbia, FL Florida, GA Georgia, HI Hawaii, ID Idaho, IL Illinois, IN Indiana, IA Iowa, "
    "KS Kansas, KY Kentucky, LA Louisiana, ME Maine, MD Maryland, MA Massachusetts, MI Michigan, MN Minnesota, "
    "MS Mississippi, MO Missouri, MT Montana, NE Nebraska, NV Nevada, NH New_Hampshire, NJ New_Jersey, "
    "NM New_Mexico, NY New_York, NC North_Carolina, ND North_Dakota, OH Ohio, OK Oklahoma, OR Oregon, "
    "PA Pennsylvania, RI Rhode_Island, SC South_Carolina, SD South_Dakota, TN Tennessee, TX Texas, UT Utah, "
    "VT Vermont, VA Virginia, WA Washington, WV West_Virginia, WI Wisconsin, WY Wyoming"
)
# 沙市 and 津市 are whole names, so two characters must remain.
_ADMINISTRATIVE_SUFFIX = re.compile(r"(?<=\w\w)(?:市|省|特别行政区| shi)$")


def fold(text: str) -> str:
    """The name without case, accents, spacing, punctuation or a suffix such as 市."""
    text = _ADMINISTRATIVE_SUFFIX.sub("", " ".join(_words(text)))
    return text.replace(" ", "")


def _words(text: str) -> list[str]:
    # Only Latin, Greek and Cyrillic accents go. In other scripts a mark makes another letter.
    letters = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text).casefold())
    return "".join(each if unicodedata.category(each)[0] in "LNM" else " " for each in letters).split()


def _spellings(listed: str) -> dict[str, str]:
    """Every spelling in each comma-separated group, folded, with the group's first."""
    groups = [[word.replace("_", " ") for word in group.split()] for group in listed.split(",")]
    return {fold(spelling): group[0] for group in groups for spelling in group}


_KNOWN = {key: (name, country) for country, listed in _CITIES.items() for key, name in _spellings(listed).items()}
_COUNTRY_CODES = _spellings(_COUNTRIES)
_STATE_CODES = _spellings(_US_STATES)


@lru_cache(maxsize=4096)  # Each look-up compares every stored name.
def key_of(name: str) -> str:
    """The same for every spelling of a name that is known here."""
    folded = fold(name)
    return fold(_KNOWN[folded][0]) if folded in _KNOWN else folded


def country_code(text: str) -> str | None:
    return _COUNTRY_CODES.get(fold(text))


def state_code(text: str) -> str | None:
    return _STATE_CODES.get(fold(text))


@dataclass(frozen=True)
class Query:
    """A place as someone typed it: `name[, region][, country]`."""

    name: str
    """In English, if the city is well known."""
    within: tuple[str, ...]
    usual_country: str | None
    """Where the well-known city of this name is."""

    @classmethod
    def parse(cls, typed: str) -> "Query":
        pieces = re.split("[,、]", unicodedata.normalize("NFKC", typed))
        parts = [" ".join(piece.split()).strip("\"'“”‘’「」`*_?!。 ") for piece in pieces if fold(piece)] or [""]
        if len(parts) > 1 and country_code(parts[0]) == "CN":
            parts.reverse()
        name, country = _KNOWN.get(fold(parts[0]), (parts[0], None))
        return cls(name, tuple(parts[1:]), country)

    @property
    def is_chinese(self) -> bool:
        return re.search("[\u3400-\u9fff]", self.name) is not None

    def __str__(self) -> str:
        return ", ".join((self.name, *self.within))
