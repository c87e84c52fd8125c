"""Who is who in Label Studio, and Quorum's own account."""

import secrets
import threading
from contextlib import closing

import httpx
from sqlalchemy import select
from sqlalchemy.orm import Session

from label_studio_quorum.errors import QuorumError
from label_studio_quorum.label_studio.accounts import OWN_DOMAIN, log_in, sign_up, token_of
from label_studio_quorum.label_studio.client import LabelStudio, LabelStudioError, out_of_reach
from label_studio_quorum.store.database import Store
from label_studio_quorum.store.tables import Account, SuppliedAccount


class Accounts:
    """Shared by all projects. `supplied_token` is that of an account which the operator made for Quorum."""

    def __init__(self, store: Store, admin: LabelStudio, supplied_token: str | None) -> None:
        self._store = store
        self._admin = admin
        self._supplied = LabelStudio(admin.url, supplied_token) if supplied_token else None
        self._supplied_ids: set[int] | None = None
        self._own: LabelStudio | None = None
        self._emails = {0: "(deleted account)"}
        self._lock = threading.Lock()

    def email(self, user: int) -> str:
        if user not in self._emails:
            try:
                self._emails[user] = self._admin.get(f"/api/users/{user}/")["email"].lower()
            except LabelStudioError as error:
                if error.status != 404:
                    raise
                self._emails[user] = f"(former member {user})"
        return self._emails[user]

    def is_quorum(self, user: int) -> bool:
        """Accounts of earlier installations count too, so that Quorum knows its own work after losing its store."""
        if self._supplied_ids is None:
            self._supplied_ids = self._remember_supplied()
        return user in self._supplied_ids or self.email(user).endswith(OWN_DOMAIN)

    def own(self) -> LabelStudio:
        """A client for the account that writes final labels. The first call signs up for it."""
        with self._lock:
            if self._own is None:
                self._own = self._supplied or self._sign_in()
                # Whatever guards the admin's writes guards these too.
                self._own.http.event_hooks = self._admin.http.event_hooks
            return self._own

    def own_email(self) -> str | None:
        """Of the account that Quorum signed up for, if it has."""
        with self._store.session() as session:
            account = self._account(session)
            return account.email if account else None

    def inherit(self, email: str) -> None:
        """Carry on under the account of a store that was lost. That works while the admin's token is the same."""
        url, password = self._admin.url, self._admin.auth.password_for(email)
        with self._lock, self._store.lock("account"), self._store.session() as session:
            if self._account(session) or not email.endswith(OWN_DOMAIN):
                return
            try:
                log_in(url, email, password).close()
            except LabelStudioError as error:
                if error.may_pass:
                    raise
                return
            session.add(Account(url=url, email=email, password=password))
            session.commit()

    def distrust_token(self) -> None:
        """After a 401: tokens expire, and an admin can switch either kind off."""
        with self._lock:
            self._own = None

    def _account(self, session: Session) -> Account | None:
        """The one that is filed under this address, or else under another name for the same Label Studio.

        Its password then follows from the admin's token, so a server that is sent that token learns nothing new.
        """
        others = (one for one in session.scalars(select(Account).order_by(Account.url)) if self._is_derived(one))
        return session.get(Account, self._admin.url) or next(others, None)

    def _is_derived(self, account: Account) -> bool:
        return account.password == self._admin.auth.password_for(account.email)

    def _remember_supplied(self) -> set[int]:
        """The accounts that the operator has ever supplied."""
        with self._lock, self._store.lock("account"), self._store.session() as session:
            if self._supplied:
                if (user := _owner(self._supplied)) is None:
                    raise QuorumError("Label Studio refused QUORUM_ACCOUNT_API_KEY; give a valid token or unset it")
                if user == _owner(self._admin):
                    raise QuorumError(
                        "QUORUM_ACCOUNT_API_KEY is the same account as LABEL_STUDIO_API_KEY, so final labels would "
                        "be credited to that person; give the token of an account made for Quorum, or unset it"
                    )
                session.merge(SuppliedAccount(url=self._admin.url, id=user))
                session.commit()
            return set(session.scalars(select(SuppliedAccount.id).filter_by(url=self._admin.url)))

    def _sign_in(self) -> LabelStudio:
        url = self._admin.url
        with self._store.lock("account"), self._store.session() as session:
            account = self._account(session)
            if account is None:
                account = self._named_anew(Account(url=url, email="", password=""))
                session.add(account)
                # Stored first, so that a crash cannot leave an account whose password nobody knows.
                session.commit()
            if account.token is None or _owner(LabelStudio(url, account.token)) is None:
                account.token = self._new_token(account)
                session.commit()
            return LabelStudio(url, account.token)

    def _named_anew(self, account: Account) -> Account:
        account.email = f"quorum-{secrets.token_hex(3)}{OWN_DOMAIN}"
        account.password = self._admin.auth.password_for(account.email)
        return account

    def _new_token(self, account: Account, may_move: bool = True) -> str:
        url = self._admin.url
        try:
            try:
                login = log_in(url, account.email, account.password)
            except LabelStudioError as error:
                if error.may_pass:
                    raise
                sign_up(self._admin, account.email, account.password)
                login = log_in(url, account.email, account.password)
            with closing(login):
                return token_of(login)
        except httpx.TransportError as error:
            raise out_of_reach(url, error) from None
        except LabelStudioError as error:
            if error.may_pass:
                raise
            # With a recent PyJWT, Label Studio lists no tokens, so an account's earlier one cannot be revoked.
            if error.status == 409 and may_move:
                return self._new_token(self._named_anew(account), may_move=False)
            raise QuorumError(
                f"Quorum cannot sign up for the account that writes final labels ({error}); "
                "make an account for it, and set QUORUM_ACCOUNT_API_KEY to that account's token"
            ) from None


def _owner(client: LabelStudio) -> int | None:
    """Whose token the client has, or None if it is refused."""
    try:
        return int(client.whoami()["id"])
    except LabelStudioError as error:
        if error.may_pass:
            raise
        return None
