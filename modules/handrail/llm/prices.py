"""Prices and windows, from the data that ships with genai-prices. Nothing is fetched."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from handrail.base.events import Usage
from handrail.llm.adapter import Tokens

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo, Provider


@dataclass(frozen=True)
class PriceListing:
    """A model in the price list of the vendor at `url`, else in that of `vendor`. With neither it is not listed."""

    model: str
    url: str | None = None
    vendor: str | None = None

    @property
    def priced(self) -> bool:
        return self._entry is not None

    @property
    def window(self) -> int | None:
        return self._entry[1].context_window if self._entry else None

    @cached_property
    def at_known_vendor(self) -> bool:
        from genai_prices.data_snapshot import get_snapshot

        try:
            return bool(self.url and get_snapshot().find_provider(None, None, self.url))
        except LookupError:
            return False

    def usage(self, tokens: Tokens) -> Usage:
        usage = Usage(input_tokens=tokens.prompt, output_tokens=tokens.output, cached_tokens=tokens.cache_read)
        if self._entry is None:
            return usage
        import genai_prices

        provider, model = self._entry
        counts = genai_prices.Usage(
            # Some gateways leave the cached tokens out of the prompt's count.
            input_tokens=max(tokens.prompt, tokens.cache_read + tokens.cache_write),
            output_tokens=tokens.output,
            cache_read_tokens=tokens.cache_read,
            cache_write_tokens=tokens.cache_write,
        )
        return usage.model_copy(update={"cost": float(model.calc_price(counts, provider).total_price)})

    @cached_property
    def _entry(self) -> "tuple[Provider, ModelInfo] | None":
        for vendor, url in ((None, self.url), (self.vendor, None)):
            if vendor or url:
                from genai_prices.data_snapshot import get_snapshot

                try:
                    return get_snapshot().find_provider_model(self.model, None, vendor, url)
                except LookupError:
                    continue
        return None
