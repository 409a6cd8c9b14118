from aiohttp import web

from tests.support.dialects.exchange import Refusal
from tests.support.dialects.openai import OpenAI, OpenAIReasoning
from tests.support.dialects.shapes import CREATED

_NO_RESOURCE = Refusal(404, "Resource not found", code="404")
_NO_DEPLOYMENT = Refusal(
    404, "The API deployment for this resource does not exist.", code="DeploymentNotFound"
)
_VERSION = "api-version=2025-01-01-preview"


class AzureV1(OpenAI):
    """Azure's /openai/v1, from users' reports and memory of its docs."""

    dialect = "azure"
    hosted_url = "https://example.openai.azure.com/openai/v1"
    base = "/openai/v1"
    # A deployment's name is its owner's choice. Listings and replies name the model behind it.
    model = "coder"
    bad_key = Refusal(
        401, "Access denied due to invalid subscription key or wrong API endpoint.", code="401"
    )

    def listing(self, http):
        card = {
            "id": self.dated,
            "object": "model",
            "created_at": CREATED,
            "status": "succeeded",
            "lifecycle_status": "generally-available",
            "capabilities": {"chat_completion": True, "inference": True},
        }
        return {"data": [card], "object": "list"}

    def authorize(self, http):
        if http.headers.get("api-key") != self.key:
            super().authorize(http)

    def refusals(self):
        return {
            "rate_limit": Refusal(
                429,
                "Requests to the ChatCompletions_Create Operation under Azure OpenAI API version "
                "2025-01-01-preview have exceeded token rate limit of your current OpenAI S0 "
                f"pricing tier. Please retry after {self.retry_after} seconds. Please go here: "
                "https://aka.ms/oai/quotaincrease if you would like to further increase the "
                "default rate limit.",
                waits=True,
                code="429",
            ),
            "overloaded": Refusal(
                503,
                "The service is temporarily unable to process your request. "
                "Please try again later.",
                code="InternalServerError",
            ),
        }

    def check_model(self, ask):
        if ask.get("model") != self.model:
            raise _NO_DEPLOYMENT

    def error(self, refusal):
        """The gateway's own errors have only a code and a message."""
        if refusal.status in (400, 500):
            return super().error(refusal)
        return {"error": {"code": refusal.fields.get("code"), "message": refusal.message}}

    def opening(self, ask):
        blank = {"id": "", "object": "", "created": 0, "model": "", "choices": []}
        yield blank | {"prompt_filter_results": [{"prompt_index": 0, "content_filter_results": {}}]}
        yield from super().opening(ask)


class AzureReasoning(AzureV1, OpenAIReasoning):
    """A reasoning model on /openai/v1 under a name that does not say so, from users' reports."""


class AzureDeployment(AzureV1):
    """A deployment's own URL, from users' reports and memory of Azure's docs."""

    base = "/openai/deployments/coder"
    hosted_url = f"https://example.openai.azure.com{base}?{_VERSION}"

    @property
    def url(self):
        return f"{super().url}?{_VERSION}"

    def routes(self):
        return [*super().routes(), web.route("*", "/{path:.*}", self._elsewhere)]

    def pages(self):
        return {}

    def authorize(self, http):
        if "api-version" not in http.query:
            raise _NO_RESOURCE
        # Here a bearer token is documented only as one from Entra ID.
        if http.headers.get("api-key") != self.key:
            raise self.bad_key

    def check_model(self, ask):
        """The URL names it."""

    async def _elsewhere(self, http):
        other = http.method == "POST" and http.path.startswith("/openai/deployments/")
        return self.refuse(_NO_DEPLOYMENT if other else _NO_RESOURCE)
